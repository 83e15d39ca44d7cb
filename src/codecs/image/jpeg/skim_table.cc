#include "codecs/image/jpeg/skim_table.h"

#include <algorithm>

namespace feedline::jpeg {

// Entries add up, so each table is made of the first symbol plus a table for the bits after it.
SkimTable::SkimTable(const uint8_t* table) {
  for (int width = 1; width <= kLookupBits; ++width) {
    uint16_t* out = &entries_[size_t{1} << width];
    const uint8_t* symbol = table + 16;
    for (int length = 1; length <= width; ++length) {
      for (int count = table[length - 1]; count > 0; --count, ++symbol) {
        const int size = *symbol & 15;
        const bool ends_block = size == 0 && *symbol != 0xF0;
        const uint32_t first = (length + size) | (ends_block ? kEndOfBlock : (*symbol >> 4) + 1)
                                                     << 6;
        const int left = width - length - size;
        if (ends_block || left <= 0) {
          out = std::fill_n(out, 1 << (width - length), first);
          continue;
        }
        const uint16_t* rest = &entries_[size_t{1} << left];
        for (int value = 0; value < 1 << size; ++value) {
          out = std::transform(rest, rest + (1 << left), out,
                               [&](uint16_t more) { return first + more; });
        }
      }
    }
  }
}

}  // namespace feedline::jpeg
