#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "codecs/image/jpeg/entropy_data.h"
#include "codecs/image/jpeg/skim_kernels.h"

namespace feedline::jpeg {

/// Finds the end of every block of a sequential scan, in several parts of the scan at once.
///
/// Only the start of a restart interval is known to start a block. A lane that starts anywhere else
/// reads garbage at first, but Huffman codes resynchronize. Once it ends a block in the same state
/// as the lane before it, all that it reads from there on is right. If they never meet, the lane
/// before it does its work again. So the result never depends on a guess.
class Skimmer {
 public:
  /// Consecutive blocks, all in one restart interval. Past the interval's last block, they are
  /// garbage.
  struct Blocks {
    size_t interval;
    /// The bit from which the states count their positions.
    uint32_t origin;
    /// The state at the end of each block.
    std::span<const uint32_t> ends;
  };

  /// `lanes` must have the tables of the file that `data` is from.
  Skimmer(const EntropyData& data, SkimLanes& lanes);

  /// Skims the next part of the scan, and returns its blocks in order. They are valid until the
  /// next call. The result is empty at the end of the scan.
  std::span<const Blocks> next();

 private:
  struct Lane {
    size_t interval = 0;
    bool is_guess = false;  ///< Whether the lane started at a guess.
    uint32_t state = 0;
    uint32_t limit = 0;  ///< The position that the lane must reach.
    /// The ends of blocks are `ends[first]` to `ends[count - 1]`.
    std::vector<uint32_t> ends;
    size_t first = 0;
    size_t count = 0;

    bool is_done() const { return skim_state::position(state) >= limit; }
  };

  std::span<Lane> assign_lanes();
  void run(std::span<Lane> lanes);
  bool join(Lane& known, Lane& guess);

  const EntropyData& data_;
  SkimLanes& all_;
  const SkimKernels kernels_ = skim_kernels();
  /// The most bits that a lane is given.
  uint32_t part_bits_;
  std::array<Lane, kSkimLanes> lanes_;
  std::vector<Blocks> blocks_;
  uint32_t origin_ = 0;

  // Where the next call starts. `state_` holds no position.
  size_t interval_ = 0;
  uint32_t position_ = 0;
  uint32_t state_ = 0;
};

}  // namespace feedline::jpeg
