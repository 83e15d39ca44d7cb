#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <unordered_map>

#include "core/fail.h"
#include "core/hash.h"
#include "core/portable_math.h"
#include "feedline/random.h"
#include "order/samplers/per_sample.h"

namespace feedline {
namespace {

constexpr int64_t kMaxDraws = int64_t{1} << 53;

using Weights = std::shared_ptr<const std::vector<double>>;

// Scales the weights so that the largest is 1, and no sum overflows.
std::vector<double> scaled_weights(const SampleValues& given) {
  double largest = 0;
  for_each_index(given.size(), [&](int64_t i) { largest = std::max(largest, given.at(i)); });
  std::vector<double> weights(given.size());
  if (largest == 0) return weights;
  for_each_index(given.size(), [&](int64_t i) { weights[i] = given.at(i) / largest; });
  return weights;
}

std::vector<double> balancing_weights(const SampleValues& labels) {
  std::unordered_map<double, double> counts;
  for_each_index(labels.size(), [&](int64_t i) { ++counts[labels.at(i)]; });
  std::vector<double> weights(labels.size());
  for_each_index(labels.size(), [&](int64_t i) { weights[i] = 1 / counts[labels.at(i)]; });
  return weights;
}

// Each position is an independent draw, so an epoch takes no time to start, and no memory.
SampleAt with_replacement(const Weights& running_sums, int64_t seed, int64_t epoch) {
  return [=, stream = hash("Weighted")](int64_t position) -> int64_t {
    // The product is always below the total, and the search passes over weights of 0.
    const double point = Random(seed, stream, epoch, position).uniform() * running_sums->back();
    return std::ranges::upper_bound(*running_sums, point) - running_sums->begin();
  };
}

// A stable radix sort by the bits from `lowest` up. Unlike std::sort, it can be interrupted.
void sort_by_high_bits(std::vector<uint64_t>& words, int lowest) {
  constexpr int kDigitBits = 10;
  std::vector<uint64_t> sorted(words.size());
  for (int shift = lowest; shift < 64; shift += kDigitBits) {
    const auto digit = [&](int64_t i) { return words[i] >> shift & ((1 << kDigitBits) - 1); };
    std::array<size_t, 1 << kDigitBits> starts{};
    for_each_index(std::ssize(words), [&](int64_t i) { ++starts[digit(i)]; });
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), size_t{0});
    for_each_index(std::ssize(words), [&](int64_t i) { sorted[starts[digit(i)]++] = words[i]; });
    words.swap(sorted);
  }
}

// Each sample arrives after an exponential wait with its weight as the rate. The order of arrival
// is that of drawing one sample after another from those that are left.
SampleAt without_replacement(const std::vector<double>& weights, int64_t count, int64_t seed,
                             int64_t epoch) {
  // Positive doubles sort as their bits do. The lowest bits make room for the sample's number.
  const int index_bits = static_cast<int>(std::bit_width(weights.size()));
  const uint64_t index_mask = (uint64_t{1} << index_bits) - 1;
  Random random(seed, hash("Weighted"), epoch, 0);
  std::vector<uint64_t> arrivals;
  arrivals.reserve(weights.size());
  for_each_index(std::ssize(weights), [&](int64_t i) {
    if (weights[i] == 0) return;
    const double wait = std::abs(portable::log(1 - random.uniform())) / weights[i];
    arrivals.push_back((std::bit_cast<uint64_t>(wait) & ~index_mask) | i);
  });
  sort_by_high_bits(arrivals, index_bits);

  const auto order = std::make_shared<std::vector<TableIndex>>(count);
  for_each_index(count, [&](int64_t i) { (*order)[i] = arrivals[i] & index_mask; });
  return [order](int64_t position) { return (*order)[position]; };
}

PerSample weights_or_labels(const SamplerArgs& args) {
  args.allow({"weights", "num_samples", "replacement", "balance"});
  if (args.has("weights") == args.has("balance")) {
    throw ConfigError(
        R"(Weighted: give either weights, one for each sample, or balance, as in balance="label")");
  }
  if (args.has("balance")) return {args, "balance", PerSample::Holds::kLabels};
  if (args["weights"].is_string() && args.text("weights") == "label") {
    throw ConfigError(R"(Weighted: labels are not weights; write balance="label")");
  }
  return {args, "weights", PerSample::Holds::kAmounts};
}

class Weighted final : public SamplerAlgorithm {
 public:
  explicit Weighted(const SamplerArgs& args)
      : SamplerAlgorithm(args), values_(weights_or_labels(args)) {
    if (args.has("num_samples")) num_samples_ = args.integer("num_samples", 1, kMaxDraws);
    if (args.has("replacement")) replacement_ = args.boolean("replacement");
  }

  FittedSampler fit(const Source& source) const override {
    const auto weights = std::make_shared<std::vector<double>>(
        (args().has("balance") ? balancing_weights : scaled_weights)(values_.read(source)));
    const int64_t size = epoch_size(*weights);
    const uint64_t fingerprint =
        hash({reinterpret_cast<const char*>(weights->data()), weights->size() * sizeof(double)},
             hash(std::vector<int64_t>{size, replacement_ ? 1 : 0}));
    if (!replacement_) {
      return {size, fingerprint, [=](int64_t seed, int64_t epoch) {
                return without_replacement(*weights, size, seed, epoch);
              }};
    }
    std::partial_sum(weights->begin(), weights->end(), weights->begin());
    return {size, fingerprint,
            [=](int64_t seed, int64_t epoch) { return with_replacement(weights, seed, epoch); }};
  }

 private:
  int64_t epoch_size(const std::vector<double>& weights) const {
    const int64_t positive = std::ssize(weights) - std::ranges::count(weights, 0.0);
    if (positive == 0)
      throw ConfigError("Weighted: at least one sample must have a weight above 0");
    if (replacement_) return num_samples_.value_or(std::ssize(weights));
    if (num_samples_ > positive) {
      fail<ConfigError>(
          "Weighted: without replacement, num_samples must be at most the {} samples that have a "
          "weight above 0, got {}",
          positive, num_samples_.value_or(0));
    }
    return num_samples_.value_or(positive);
  }

  PerSample values_;
  std::optional<int64_t> num_samples_;
  bool replacement_ = true;
};

const SamplerRegistration kRegistration("Weighted", create_sampler<Weighted>);

}  // namespace
}  // namespace feedline
