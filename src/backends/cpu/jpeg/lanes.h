#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "codecs/image/jpeg/huffman_tables.h"

namespace feedline::cpu {

/// How many segments of a JPEG's scan are entropy-decoded in lock step, each by one lane. Each
/// symbol must wait for the one before it, so it takes several streams to keep a core busy.
inline constexpr int kLaneCount = 4;

/// How many symbols a lane decodes in one round. Between rounds it refills its bits and checks its
/// limit.
inline constexpr int kStepsPerRound = 56 / jpeg::HuffmanTables::kMaxLookupBits;

/// A lane may run past its limit by a block for each step of a round.
inline constexpr size_t kLaneBlocks = FL_JPEG_MAX_SEGMENT_BLOCKS + kStepsPerRound + 1;

/// The state of the entropy decoder for one segment: the MCUs between two entry points of the
/// JPEG's index.
struct Lane {
  /// The next bits of the stream, most significant first, followed by a 1 that marks their end.
  uint64_t ahead = 0;
  /// The offset in `stream` from which `ahead` was loaded.
  uint32_t loaded_from = 0;
  /// 64 times the number of blocks decoded, plus the index of the next coefficient.
  uint32_t position = 0;
  /// The position at which the lane's current run ends.
  uint32_t limit = 0;

  /// The decoded coefficients, as pairs of blocks at `Lanes::offsets`. All others are 0.
  alignas(64) std::array<int16_t, (kLaneBlocks + 2 * FL_JPEG_MAX_MCU_BLOCKS) * 64> coefficients{};
  /// The segment's bytes, without stuffing. No symbol takes more than 4 bytes, so even damaged data
  /// cannot lead past the end. The size also limits how much is read from the file, where stuffing
  /// may have doubled the bytes.
  std::array<uint8_t, kLaneBlocks * 64 * 4 * 2> stream{};
};

/// Everything that lock-step decoding touches, in one struct, so that one register can address it.
struct Lanes {
  jpeg::HuffmanTables tables;
  /// For each `Lane::position`: the start of its Huffman table, and its offset in
  /// `Lane::coefficients`.
  std::array<uint16_t, kLaneBlocks * 64> table_starts{};
  std::array<uint16_t, kLaneBlocks * 64> offsets{};
  std::array<Lane, kLaneCount> lanes;
};

struct EntropyKernels {
  /// Decodes with the first `count` lanes until one has reached its limit.
  void (*advance)(Lanes& lanes, int count);
  /// Copies up to `count` bytes of `file`, from `at` on, to `out`, without the stuffed zeros. It
  /// stops at a marker, and returns the offset where it stopped. It may write up to 32 extra bytes.
  size_t (*unstuff)(Bytes file, size_t at, size_t count, uint8_t* out);
};

/// Returns the kernels for this processor's instruction set.
EntropyKernels entropy_kernels();

}  // namespace feedline::cpu
