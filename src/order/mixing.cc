#include "order/mixing.h"

#include <algorithm>
#include <cmath>

#include "core/hash.h"
#include "core/permutation.h"
#include "sources/mix.h"
#include "sources/stream.h"

namespace feedline {

WeightedRoundRobin::WeightedRoundRobin(const std::vector<double>& weights)
    : fractions_(weights.size() - 1) {
  double rest = weights.back();
  for (size_t part = fractions_.size(); part-- > 0;) {
    rest += weights[part];
    const double fraction = std::min(weights[part] / rest, std::nextafter(1.0, 0.0));
    fractions_[part] = std::max<uint64_t>(static_cast<uint64_t>(std::ldexp(fraction, 64)), 1);
  }
}

// Bresenham's algorithm divides the draws between one part and all later ones.
WeightedRoundRobin::Draw WeightedRoundRobin::operator[](uint64_t position) const {
  using Wide = unsigned __int128;
  for (size_t part = 0; part < fractions_.size(); ++part) {
    const auto taken_before = [&](uint64_t end) {
      return static_cast<uint64_t>((Wide{end} * fractions_[part] + (Wide{1} << 63)) >> 64);
    };
    const uint64_t taken = taken_before(position);
    if (taken_before(position + 1) > taken) return {part, taken};
    position -= taken;
  }
  return {fractions_.size(), position};
}

std::optional<FittedSampler> fit_mixing(const Source& source, const Settings& settings) {
  const MixedSources* mixed = mixed_sources(source);
  if (as_stream(source) != nullptr || (mixed == nullptr && !settings.epoch_size)) {
    return std::nullopt;
  }
  if (source.size() == 0) throw ConfigError("Loader: epoch_size needs a source that is not empty");
  std::vector<int64_t> starts{0};
  if (mixed == nullptr) {
    starts.push_back(source.size());
  } else {
    for (const SourcePtr& part : mixed->sources) starts.push_back(starts.back() + part->size());
  }
  const std::vector<double> weights = mixed != nullptr ? mixed->weights : std::vector{1.0};
  const int64_t size = settings.epoch_size.value_or(source.size());

  const auto order = [starts, size, shuffle = settings.shuffle,
                      draws = WeightedRoundRobin(weights)](int64_t seed, int64_t epoch) {
    return [=, positions = shuffled(size, seed, epoch)](int64_t position) {
      static const uint64_t kStream = hash("pass");
      const auto [part, number] =
          draws[static_cast<uint64_t>(epoch) * size + (shuffle ? positions[position] : position)];
      const int64_t count = starts[part + 1] - starts[part];
      const auto within = static_cast<int64_t>(number % count);
      if (!shuffle) return starts[part] + within;
      return starts[part] + Permutation(count, Random(seed, kStream, number / count, part))[within];
    };
  };
  return FittedSampler{size, hash(to_list(weights).to_json(), size), order, {}};
}

}  // namespace feedline
