#pragma once

#include <array>
#include <cstdint>

#include "codecs/image/jpeg/huffman_tables.h"
#include "codecs/image/jpeg/skim_tables.h"

namespace feedline::jpeg {

/// How many parts of a scan are skimmed in lock step. Each lookup must wait for the one before it,
/// so it takes several streams to keep a core busy.
inline constexpr int kSkimLanes = 6;
/// How many lookups one load of bits allows.
inline constexpr int kSkimStepsPerRound =
    1 + (57 - SkimTables::kLookupBits) / SkimTables::kMaxEntryBits;
inline constexpr int kMaxSkimRounds = 64;
inline constexpr int kMaxSkimSteps = kMaxSkimRounds * kSkimStepsPerRound;

/// Everything that a skim touches, in one struct, so that one register can address it.
struct SkimLanes {
  SkimTables tables;
  /// For the symbols that `tables` lack.
  const HuffmanTables* codes = nullptr;
  /// Where position 0 lies.
  const uint8_t* data = nullptr;
  std::array<uint32_t, kSkimLanes> states{};
  /// Each lane's state after each step. Picking the ends of blocks out of it afterwards saves a
  /// branch that no processor can predict.
  alignas(64) std::array<std::array<uint32_t, kMaxSkimSteps + 16>, kSkimLanes> trace{};
};

struct SkimKernels {
  /// Advances the first `count` lanes by `rounds` rounds, and fills their traces.
  void (*advance)(SkimLanes& lanes, int count, int rounds);
  /// Copies those of `count` states that end a block to `out`, and returns how many there are.
  /// `count` must be a multiple of 8, and `out` must have room for that many.
  size_t (*pick_block_ends)(const uint32_t* states, size_t count, uint32_t* out);
};

/// Returns the kernels for this processor's instruction set.
SkimKernels skim_kernels();

}  // namespace feedline::jpeg
