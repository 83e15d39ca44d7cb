#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "codecs/image/jpeg/portable/entropy.h"
#include "core/geometry.h"

namespace feedline::jpeg {

/// What one code of a progressive scan means, in one word.
class ScanSymbol {
 public:
  /// Makes an empty symbol, which marks a code that is too long for the table, or invalid.
  ScanSymbol() = default;
  ScanSymbol(uint32_t length, uint32_t size, uint32_t run, bool ends_band)
      : word_((length + size) | run << 8 | size << 16 | (ends_band ? 1U << 31 : 0)) {}

  bool is_empty() const { return word_ == 0; }
  /// Returns the length of the code and the value together.
  uint32_t bits() const { return word_ & 63; }
  /// Returns the length of the value. It is 0 in a run of 16 zeros.
  uint32_t size() const { return word_ >> 16 & 15; }
  /// Returns how many zeros come before the coefficient.
  uint32_t run() const { return word_ >> 8 & 255; }
  /// Returns whether the symbol starts a run of blocks with no further new coefficients.
  bool ends_band() const { return word_ >> 31 != 0; }
  /// Returns the value's bits. `ahead` holds the next bits of the stream.
  uint32_t value(uint64_t ahead) const { return (ahead >> (-word_ & 63)) & ((1U << size()) - 1); }

 private:
  uint32_t word_ = 0;
};

/// A Huffman table of one scan.
class ScanTable {
 public:
  static constexpr int kLookupBits = 10;

  /// `source` is the table as the file stores it. Values of over `max_size` bits are invalid.
  ScanTable(const uint8_t* source, bool is_dc, uint32_t max_size);

  ScanSymbol operator[](uint64_t lookup) const { return symbols_[lookup]; }
  /// Decodes a code that the lookup lacks. The result is empty if it is invalid.
  ScanSymbol resolve(uint64_t ahead) const;

 private:
  ScanSymbol make_symbol(uint32_t length, uint32_t symbol) const;

  std::array<ScanSymbol, 1 << kLookupBits> symbols_;
  FlJpegHuffman codes_;
  bool is_dc_;
  uint32_t max_size_;
};

/// One scan of a progressive JPEG: some bits of some coefficients of every block of its components.
struct Scan {
  /// One block of the scan's MCU. In a scan of one component, an MCU is one block.
  struct Block {
    uint8_t component;
    uint8_t down;
    uint8_t across;
    uint8_t table;  ///< An index into `tables`.
  };

  std::vector<Block> blocks;
  std::vector<ScanTable> tables;
  Size mcus;
  /// How many of the scan's MCUs one of the frame's holds.
  Size per_frame_mcu{1, 1};
  /// The coefficients, in zigzag order. A scan has either the DC coefficient or others.
  Span band;
  /// The lowest bit that the scan gives.
  int shift = 0;
  /// Whether earlier scans gave the higher bits, so that this one adds just one.
  bool refines = false;
  uint32_t restart_interval = 0;  ///< In MCUs, or 0.
  /// The number of the scan's first restart interval in the file, and of its first index entry.
  uint32_t first_interval = 0;
  uint32_t first_entry = 0;

  bool is_dc() const { return band.begin == 0; }
};

}  // namespace feedline::jpeg
