#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "codecs/image/jpeg/huffman_tables.h"

namespace feedline::cpu {

/// How many segments of a JPEG's scan are entropy-decoded in lock step, each by one lane. Each
/// symbol must wait for the one before it, so it takes several streams to keep a core busy.
inline constexpr int kLaneCount = 4;

/// How many lookups a lane makes in one round. Between rounds it refills its bits and checks its
/// limit.
inline constexpr int kStepsPerRound = 57 / jpeg::HuffmanTables::kMaxLookupBits;

/// A lane may run past its limit by a block for each step of a round.
inline constexpr size_t kLaneBlocks = FL_JPEG_MAX_SEGMENT_BLOCKS + kStepsPerRound + 1;

static_assert(kLaneBlocks * 64 <= 1 << (32 - jpeg::StreamPlace::kShift));

/// The state of the entropy decoder for one segment: the MCUs between two entry points of the
/// JPEG's index.
struct Lane {
  /// Its bits count from the start of `stream`.
  jpeg::StreamPlace place;
  /// Where the lane's current run ends, with no bits.
  jpeg::StreamPlace limit;

  /// The decoded coefficients, block after block, in zigzag order. All others are 0.
  alignas(64) std::array<int16_t, (kLaneBlocks + 2 * FL_JPEG_MAX_MCU_BLOCKS) * 64> coefficients{};
  /// The segment's bytes, without stuffing. No symbol takes more than 4 bytes, so even damaged data
  /// cannot lead past the end. The size also limits how much is read from the file, where stuffing
  /// may have doubled the bytes.
  std::array<uint8_t, kLaneBlocks * 64 * 4 * 2> stream{};
};

/// Everything that lock-step decoding touches, in one struct, so that one register can address it.
struct Lanes {
  jpeg::HuffmanTables tables;
  /// The table for each coefficient of a `Lane::place`.
  std::array<const jpeg::HuffmanTables::Table*, kLaneBlocks * 64> table_at{};
  std::array<Lane, kLaneCount> lanes;
};

/// Decodes with the first `count` lanes until one has reached its limit.
void advance_lanes(Lanes& lanes, int count);

}  // namespace feedline::cpu
