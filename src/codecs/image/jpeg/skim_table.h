#pragma once

#include <array>
#include <cstdint>

namespace feedline::jpeg {

/// Steps over all the AC symbols that start within one lookup, for when their values do not matter.
class SkimTable {
 public:
  static constexpr int kLookupBits = 11;
  /// Part of `advance` if the last symbol ends the block.
  static constexpr uint32_t kEndOfBlock = 512;

  /// From a Huffman table as the file has it.
  explicit SkimTable(const uint8_t* table);

  /// 0 if the first code is too long.
  uint32_t operator[](uint64_t lookup) const { return entries_[(1U << kLookupBits) + lookup]; }
  static uint32_t bits(uint32_t entry) { return entry & 63; }
  /// In coefficients.
  static uint32_t advance(uint32_t entry) { return entry >> 6; }

 private:
  /// The table for lookups of n bits starts at 2^n.
  std::array<uint16_t, 2 << kLookupBits> entries_{};
};

}  // namespace feedline::jpeg
