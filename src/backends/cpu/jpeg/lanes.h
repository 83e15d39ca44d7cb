#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "codecs/image/jpeg/huffman_tables.h"

namespace feedline::cpu {

/// How many segments are entropy-decoded in lock step. Each symbol must wait for the one before
/// it, so it takes several streams to keep a core busy.
inline constexpr int kLaneCount = 4;

/// How many symbols a lane takes between refills, and between looks at its limit.
inline constexpr int kStepsPerRound = 56 / jpeg::HuffmanTables::kMaxLookupBits;

/// A lane may run past its limit by a block for each step of a round.
inline constexpr size_t kLaneBlocks = FL_JPEG_MAX_SEGMENT_BLOCKS + kStepsPerRound + 1;

/// The decoder of one segment.
struct Lane {
  /// The bits to come, from the top, then a 1 that marks their end.
  uint64_t ahead = 0;
  /// Where in `stream` they were loaded from.
  uint32_t loaded_from = 0;
  /// 64 for each block decoded, plus the number of the next coefficient.
  uint32_t place = 0;
  uint32_t limit = 0;

  /// Pairs of blocks, as `Lanes::places` has them. Zeros, but for what has been decoded.
  alignas(64) std::array<int16_t, (kLaneBlocks + 2 * FL_JPEG_MAX_MCU_BLOCKS) * 64> coefficients{};
  /// The segment's bytes, unstuffed. No symbol has more than 4, so no data can lead beyond it. Its
  /// size also limits what is read from the file, where stuffing may have doubled them.
  std::array<uint8_t, kLaneBlocks * 64 * 4 * 2> stream{};
};

/// All that lock-step decoding touches, in one block, so that one register addresses it.
struct Lanes {
  jpeg::HuffmanTables tables;
  /// For each `Lane::place`: the start of its table, and where its coefficient goes.
  std::array<uint16_t, kLaneBlocks * 64> table_starts{};
  std::array<uint16_t, kLaneBlocks * 64> places{};
  std::array<Lane, kLaneCount> lanes;
};

struct EntropyKernels {
  /// Decodes with the first `count` lanes until one has reached its limit.
  void (*advance)(Lanes& lanes, int count);
  /// Copies up to `count` bytes of `file` from `at` on to `out`, without the stuffed zeros.
  /// Stops at a marker, and returns where it stopped. It may write 32 bytes too many.
  size_t (*unstuff)(Bytes file, size_t at, size_t count, uint8_t* out);
};

/// The kernels for this processor.
EntropyKernels entropy_kernels();

}  // namespace feedline::cpu
