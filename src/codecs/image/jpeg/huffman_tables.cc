#include "codecs/image/jpeg/huffman_tables.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "codecs/image/jpeg/prefix_kernels.h"

namespace feedline::jpeg {
namespace {

static_assert(std::endian::native == std::endian::little);

Action make_action(uint32_t code, uint32_t length, uint32_t symbol, bool is_dc, bool positive) {
  const uint32_t size = symbol & 15;
  const bool ends_block = !is_dc && size == 0 && symbol != 0xF0;
  const auto bias = static_cast<uint16_t>((positive ? 0 : 1 - (1U << size)) - (code << size));
  return {length + size, bias, ends_block, ends_block ? 1 : (symbol >> 4) + 1};
}

}  // namespace

void HuffmanTables::load(Bytes file, const FlJpegHeader& header) {
  for (uint32_t c = 0; c < header.component_count; ++c) {
    for (const uint32_t kind : {0, 1}) {
      const auto offset = [&](uint32_t of) {
        return kind == 0 ? header.components[of].dc_table : header.components[of].ac_table;
      };
      // Components that share a table share its cache lines too.
      uint32_t owner = 0;
      while (offset(owner) != offset(c)) ++owner;
      slots_[c][kind] = 2 * owner + kind;
      if (owner == c) build(2 * c + kind, &file[offset(c)]);
    }
  }
}

void HuffmanTables::build(size_t slot, const uint8_t* table) {
  const Bytes source(table, 16 + fl_jpeg_symbol_count(table));
  if (std::ranges::equal(source, sources_[slot])) {
    histories_[slot].is_reused = true;
    return;
  }
  histories_[slot] = {};
  sources_[slot].assign(source.begin(), source.end());
  fl_jpeg_make_huffman(table, &codes_[slot]);

  Action* const actions = tables_[slot].actions.data();
  Action* out = actions;
  auto long_out = long_actions_[slot].rbegin();
  constexpr uint32_t kLongStart = (1 << kLongLookupBits) - kLongTableSize;
  const uint8_t* symbol = table + 16;
  uint32_t code = 0;
  for (uint32_t length = 1; length <= 16; ++length, code *= 2) {
    for (int count = table[length - 1]; count > 0; --count, ++code, ++symbol) {
      for (const bool positive : {false, true}) {
        const Action action = make_action(code, length, *symbol, slot % 2 == 0, positive);
        if (length < kLookupBits) {
          out = std::fill_n(out, kTableSize >> (length + 1),
                            action.bits() <= kMaxLookupBits ? action : Action());
        }
        const uint32_t end = (2 * code + (positive ? 2 : 1)) << (16 - length);
        if (end <= kLongStart) continue;
        const auto long_end = long_actions_[slot].rbegin() + (end - kLongStart);
        std::fill(std::exchange(long_out, long_end), long_end, action);
      }
    }
  }
  std::fill(out, actions + kTableSize, Action());
  std::fill(long_out, long_actions_[slot].rend(), Action());
}

const HuffmanTables::Table& HuffmanTables::fastest_ac(uint32_t component, size_t bytes) {
  // Prefixes take about as long to build as they save on this much data.
  constexpr size_t kBreakEvenBytes = 8 << 10;
  const size_t slot = slots_[component][1];
  if (bytes < kBreakEvenBytes && !histories_[slot].is_reused) return tables_[slot];
  Table& prefixed = tables_[kSlots + slot / 2];
  if (!std::exchange(histories_[slot].has_prefixed, true)) {
    build_prefixed_table(sources_[slot], tables_[slot], prefixed);
  }
  return prefixed;
}

Action HuffmanTables::search(size_t slot, uint64_t ahead) const {
  const FlJpegHuffman& codes = codes_[slot];
  // Counting has no branch to mispredict.
  const auto top = static_cast<uint16_t>(ahead >> 48);
  uint16_t length = 1;
  for (const uint16_t limit : codes.limits) length += top >= limit ? 1 : 0;
  const uint32_t match = fl_jpeg_match_code(&codes, top, length);
  if (match == 0) return {};
  return make_action(top >> (16 - length), length, match & 255, slot % 2 == 0,
                     ahead << length >> 63 != 0);
}

}  // namespace feedline::jpeg
