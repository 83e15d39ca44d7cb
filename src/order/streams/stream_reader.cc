#include "order/streams/stream_reader.h"

#include <algorithm>
#include <cmath>

#include "core/hash.h"
#include "core/permutation.h"

namespace feedline {
namespace {

// Saved runs go on in the same order only while these stay the same.
constexpr int64_t kDefaultSamples = 1000;
constexpr int64_t kDefaultBytes = 512'000'000;
constexpr int64_t kInterleavedShards = 8;
constexpr int64_t kDrawsShuffledTogether = 64;
// Without a shuffle the buffer changes no order, and a small one fills sooner.
constexpr int64_t kUnshuffledSamples = 32;
constexpr int64_t kUnshuffledBytes = 1 << 20;

std::vector<double> weights_of(const Stream& stream) {
  std::vector<double> weights;
  for (const StreamPart& part : stream.parts()) weights.push_back(part.weight);
  return weights;
}

}  // namespace

StreamReader::StreamReader(const std::shared_ptr<const Stream>& stream, const Options& options,
                           StreamPosition position)
    : seed_(options.seed), position_(std::move(position)), draws_(weights_of(*stream)) {
  for (const StreamPart& part : stream->parts()) {
    // The parts divide the buffer by their weights, so that more parts take no more memory.
    const auto fraction = [&](int64_t whole) {
      return static_cast<int64_t>(std::ceil(static_cast<double>(whole) * part.weight));
    };
    ShuffleBuffer::Options own{.order = {part, position_.world, seed_},
                               .samples = kUnshuffledSamples,
                               .bytes = kUnshuffledBytes,
                               .interleave = 1,
                               .burst = fraction(options.burst),
                               .burst_bytes = fraction(options.burst_bytes),
                               .crosses_passes = position_.spans_epochs || part.weight < 1};
    if (seed_) {
      own.samples = fraction(options.shuffle_buffer.value_or(kDefaultSamples));
      own.bytes = options.shuffle_buffer ? INT64_MAX : fraction(kDefaultBytes);
      own.interleave = fraction(kInterleavedShards);
    }
    buffers_.push_back(
        std::make_unique<ShuffleBuffer>(stream, own, position_.parts[buffers_.size()]));
  }
}

size_t StreamReader::choose_part() {
  static const uint64_t kStream = hash("mix");
  if (buffers_.size() == 1) return 0;
  int64_t draw = position_.draws;
  if (seed_) {
    const int64_t within = draw % kDrawsShuffledTogether;
    const Random random(*seed_, kStream, position_.world.rank, draw - within);
    draw += Permutation(kDrawsShuffledTogether, random)[within] - within;
  }
  return draws_[draw].part;
}

int64_t StreamReader::finished_passes() const {
  return std::ranges::min(position_.parts, {}, &PartPosition::finished_passes).finished_passes();
}

std::optional<StreamReader::Item> StreamReader::next() {
  part_ = choose_part();
  ShuffleBuffer& buffer = *buffers_[part_];
  std::optional<StreamSample> sample = buffer.next();
  if (!sample) return std::nullopt;
  const PartPosition& now = buffer.position();
  const bool may_end_pass = now.finished_passes() > position_.parts[part_].finished_passes();
  const int64_t passes_before = may_end_pass ? finished_passes() : 0;
  position_.parts[part_] = now;
  ++position_.draws;
  return Item{std::move(*sample), part_, position_,
              may_end_pass && finished_passes() > passes_before};
}

}  // namespace feedline
