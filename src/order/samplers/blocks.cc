// The sampler Blocks makes an epoch in two stages. The source's blocks are shuffled into one
// sequence, which is then cut into `window` streams of equal length. Positions come in rounds, and
// each round takes the next sample of every stream.

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "core/geometry.h"
#include "core/hash.h"
#include "core/permutation.h"
#include "order/samplers/algorithm.h"

namespace feedline {
namespace {

constexpr int64_t kMaxWindow = 1 << 24;
// This is enough for the GPUs of one machine. With more, a rank of a large job would mix few
// blocks.
constexpr int64_t kDefaultPartitions = 8;

/// All samples, block after block, with the blocks in a random order. The first cut falls anywhere
/// and the blocks wrap around the source's end, so a sample has different neighbours in each epoch.
class ShuffledBlocks {
 public:
  ShuffledBlocks(int64_t size, int64_t block_size, int64_t seed, int64_t epoch)
      : size_(size),
        block_size_(block_size),
        whole_blocks_(size / block_size, Random(seed, hash("blocks"), epoch, 0)) {
    Random random(seed, hash("block cuts"), epoch, 0);
    first_cut_ = random.below(std::max<int64_t>(size, 1));
    short_block_ = {random.below(size / block_size + 1) * block_size, size % block_size};
  }

  int64_t operator[](int64_t place) const { return (first_cut_ + past_first_cut(place)) % size_; }

 private:
  int64_t past_first_cut(int64_t place) const {
    if (place >= short_block_.first) {
      const int64_t within = place - short_block_.first;
      if (within < short_block_.size) return size_ - short_block_.size + within;
      place -= short_block_.size;
    }
    return whole_blocks_[place / block_size_] * block_size_ + place % block_size_;
  }

  int64_t size_;
  int64_t block_size_;
  Permutation whole_blocks_;
  int64_t first_cut_ = 0;
  /// Where the one incomplete block lies among the whole ones.
  PositionRange short_block_;
};

/// A permutation of [0, size) that interleaves `count` ascending streams. Stream s appears only at
/// positions that equal s modulo `partitions`, so round-robin sharding keeps it on one rank.
class Streams {
 public:
  Streams(int64_t size, int64_t count, int64_t partitions, int64_t seed, int64_t epoch)
      : count_(count),
        partitions_(partitions),
        whole_rounds_(size / count),
        long_count_(size % count),
        seed_(seed),
        epoch_(epoch),
        long_pieces_(long_count_, Random(seed, hash("block streams"), epoch, 0)),
        short_pieces_(count - long_count_, Random(seed, hash("block streams"), epoch, 1)) {}

  int64_t operator[](int64_t position) const {
    const int64_t round = position / count_;
    const int64_t piece = piece_of(stream_at(round, position % count_));
    return piece * whole_rounds_ + piece * long_count_ / count_ + round;
  }

 private:
  // Each round has its own order, or else the same blocks would be batched together again and
  // again.
  int64_t stream_at(int64_t round, int64_t turn) const {
    // Only the long streams, which are the first, have a sample left for an incomplete round.
    if (round == whole_rounds_) return turn;
    const int64_t partition = turn % partitions_;
    const Random random(seed_, hash("block rounds"), epoch_, round * partitions_ + partition);
    return Permutation(count_ / partitions_, random)[turn / partitions_] * partitions_ + partition;
  }

  // Piece p starts at floor(p * size / count). That spreads the long pieces evenly, so the last
  // round mixes as well as the others. Streams take pieces at random because in a small source,
  // many pieces in a row lie in one block.
  int64_t piece_of(int64_t stream) const {
    if (stream < long_count_) {
      return divide_up((long_pieces_[stream] + 1) * count_, long_count_) - 1;
    }
    return short_pieces_[stream - long_count_] * count_ / (count_ - long_count_);
  }

  int64_t count_;
  int64_t partitions_;
  int64_t whole_rounds_;
  /// The number of streams that have one sample more than the others.
  int64_t long_count_;
  int64_t seed_;
  int64_t epoch_;
  Permutation long_pieces_;
  Permutation short_pieces_;
};

class Blocks final : public SamplerAlgorithm {
 public:
  explicit Blocks(const SamplerArgs& args) : SamplerAlgorithm(args) {
    args.allow({"block_size", "window", "partitions"});
    if (args.has("block_size")) block_size_ = args.integer("block_size", 1);
    if (args.has("window")) window_ = args.integer("window", 1, kMaxWindow);
    partitions_ = args.has("partitions") ? args.integer("partitions", 1, kMaxWindow)
                                         : std::gcd(window_, kDefaultPartitions);
    if (window_ % partitions_ != 0) {
      fail<ConfigError>(
          "Blocks: window must be a multiple of partitions, which is {}, got {}; try window={}",
          partitions_, window_,
          std::min(divide_up(window_, partitions_), kMaxWindow / partitions_) * partitions_);
    }
  }

  FittedSampler fit(const Source& source) const override {
    const int64_t size = source.size();
    const auto order = [size, block_size = block_size_, window = window_, partitions = partitions_](
                           int64_t seed, int64_t epoch) -> SampleAt {
      return [blocks = ShuffledBlocks(size, block_size, seed, epoch),
              streams = Streams(size, window, partitions, seed, epoch)](int64_t position) {
        return blocks[streams[position]];
      };
    };
    return {size,
            hash(std::vector{size, block_size_, window_, partitions_}),
            order,
            {.round_robin = true}};
  }

 private:
  int64_t block_size_ = 128;
  int64_t window_ = 1024;
  int64_t partitions_;
};

const SamplerRegistration kRegistration("Blocks", create_sampler<Blocks>);

}  // namespace
}  // namespace feedline
