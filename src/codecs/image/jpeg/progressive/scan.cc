#include "codecs/image/jpeg/progressive/scan.h"

#include <algorithm>

namespace feedline::jpeg {

ScanTable::ScanTable(const uint8_t* source, bool is_dc, uint32_t max_size)
    : is_dc_(is_dc), max_size_(max_size) {
  fl_jpeg_make_huffman(source, &codes_);
  ScanSymbol* out = symbols_.data();
  const uint8_t* symbol = source + 16;
  for (int length = 1; length <= kLookupBits; ++length) {
    for (int count = source[length - 1]; count > 0; --count, ++symbol) {
      out = std::fill_n(out, 1 << (kLookupBits - length), make_symbol(length, *symbol));
    }
  }
}

ScanSymbol ScanTable::resolve(uint64_t ahead) const {
  if (ahead >> 48 < codes_.limits[kLookupBits - 1]) return {};
  const uint32_t match = fl_jpeg_match_code(&codes_, ahead >> 48, kLookupBits + 1);
  return match == 0 ? ScanSymbol() : make_symbol(match >> 8, match & 255);
}

ScanSymbol ScanTable::make_symbol(uint32_t length, uint32_t symbol) const {
  const uint32_t size = symbol & 15;
  const uint32_t run = symbol >> 4;
  if (size > max_size_) return {};
  if (!is_dc_ && size == 0 && run != 15) return {length, run, 0, true};
  return {length, size, run, false};
}

}  // namespace feedline::jpeg
