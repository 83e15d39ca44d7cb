#pragma once

#include <array>
#include <cstdint>

namespace feedline::jpeg {

/// A lookup table that skips all AC symbols that start within one lookup. Indexing uses it, since
/// it does not need their values.
class SkimTable {
 public:
  static constexpr int kLookupBits = 11;
  /// Included in `advance` if the last symbol ends the block.
  static constexpr uint32_t kEndOfBlock = 512;

  /// Builds the table from a Huffman table as the file stores it.
  explicit SkimTable(const uint8_t* table);

  /// Returns the entry for the next `kLookupBits` bits, or 0 if the first code is too long.
  uint32_t operator[](uint64_t lookup) const { return entries_[(1U << kLookupBits) + lookup]; }
  /// Returns how many bits an entry consumes.
  static uint32_t bits(uint32_t entry) { return entry & 63; }
  /// Returns how many coefficients an entry skips.
  static uint32_t advance(uint32_t entry) { return entry >> 6; }

 private:
  /// The table for lookups of n bits starts at 2^n.
  std::array<uint16_t, 2 << kLookupBits> entries_{};
};

}  // namespace feedline::jpeg
