#include "codecs/image/jpeg/skim_tables.h"

#include <algorithm>

namespace feedline::jpeg {
namespace {

using skim_state::kEndOfBlock;
using skim_state::kOneCoefficient;

/// An entry with several symbols passes fewer coefficients than this.
constexpr uint32_t kMaxAdvance = 8;

/// Lookups for the bits that follow a first symbol. The table for n bits starts at 2^n.
using Tails = std::array<uint32_t, 1 << SkimTables::kLookupBits>;

Bytes huffman_source(Bytes file, uint32_t offset) {
  return file.subspan(offset, 16 + fl_jpeg_symbol_count(&file[offset]));
}

uint32_t joined(uint32_t first, uint32_t rest) {
  // The padding carries each sum into a bit of its own if it is over its limit.
  constexpr uint32_t kPadding =
      63 - SkimTables::kMaxEntryBits + (64 - kMaxAdvance) * kOneCoefficient;
  constexpr uint32_t kOver = 64 + 64 * kOneCoefficient;
  return first + (((first + rest + kPadding) & kOver) == 0 ? rest : 0);
}

// Fills the table for lookups of `width` bits. Entries add up, so each is its first symbol plus the
// tail's entry for the bits after that. Without `tails`, an entry has one symbol.
void fill_skim_table(Bytes source, bool is_dc, int width, const Tails* tails, uint32_t* out) {
  uint32_t* const end = out + (1 << width);
  const uint8_t* symbol = &source[16];
  for (int length = 1; length <= width; ++length) {
    const int span = 1 << (width - length);
    for (int count = source[length - 1]; count > 0; --count, ++symbol, out += span) {
      const int size = *symbol & 15;
      const bool ends_block = !is_dc && size == 0 && *symbol != 0xF0;
      const uint32_t bits = length + size;
      const uint32_t first =
          bits + (ends_block ? kEndOfBlock : (*symbol >> 4) + 1) * kOneCoefficient;
      const int tail = span >> size;
      if (tails == nullptr || ends_block || tail < 2) {
        std::fill_n(out, span, bits <= SkimTables::kMaxEntryBits ? first : 0);
        continue;
      }
      for (int i = 0; i < tail; ++i) out[i] = joined(first, (*tails)[tail + i]);
      for (int done = tail; done < span; done *= 2) std::copy_n(out, done, out + done);
    }
  }
  std::fill(out, end, 0);
}

}  // namespace

void SkimTables::Set::build(Bytes dc_source, Bytes ac_source) {
  const Bytes old = sources;
  if (old.size() == dc_source.size() + ac_source.size() &&
      std::ranges::equal(old.first(dc_source.size()), dc_source) &&
      std::ranges::equal(old.last(ac_source.size()), ac_source)) {
    return;
  }
  sources.assign(dc_source.begin(), dc_source.end());
  sources.insert(sources.end(), ac_source.begin(), ac_source.end());

  // The tails are needed only here, so they borrow the table that is filled last.
  Tails& tails = one_ac;
  for (int width = 1; width < kLookupBits; ++width) {
    fill_skim_table(ac_source, false, width, &tails, &tails[size_t{1} << width]);
  }
  fill_skim_table(dc_source, true, kLookupBits, &tails, dc.data());
  fill_skim_table(ac_source, false, kLookupBits, &tails, ac.data());
  fill_skim_table(ac_source, false, kLookupBits, nullptr, one_ac.data());
}

void SkimTables::load(Bytes file, const FlJpegHeader& header) {
  std::vector<const Set*> cycle;
  cycle.reserve(header.mcu_blocks);
  for (uint32_t c = 0; c < header.component_count; ++c) {
    const auto dc = [&](uint32_t of) {
      return huffman_source(file, header.components[of].dc_table);
    };
    const auto ac = [&](uint32_t of) {
      return huffman_source(file, header.components[of].ac_table);
    };
    uint32_t owner = 0;
    while (!std::ranges::equal(dc(owner), dc(c)) || !std::ranges::equal(ac(owner), ac(c))) ++owner;
    if (owner == c) sets_[c].build(dc(c), ac(c));
    const int blocks = header.components[c].blocks_across * header.components[c].blocks_down;
    std::fill_n(&components_[cycle.size()], blocks, c);
    cycle.insert(cycle.end(), blocks, &sets_[owner]);
  }
  // If all blocks are coded alike, a skim that starts at a wrong one of them would never notice.
  // So the states do not tell them apart.
  if (std::ranges::count(cycle, cycle[0]) == std::ssize(cycle)) cycle.resize(1);
  if (cycle != cycle_) link_states(cycle);
  cycle_ = std::move(cycle);
}

void SkimTables::link_states(const std::vector<const Set*>& cycle) {
  for (uint32_t block = 0; block < cycle.size(); ++block) {
    const uint32_t next = (block + 1) % cycle.size();
    const uint32_t** tables = &tables_[256 * block];
    tables[0] = cycle[block]->dc.data();
    std::fill(tables + 1, tables + 65 - kMaxAdvance, cycle[block]->ac.data());
    std::fill(tables + 65 - kMaxAdvance, tables + 64, cycle[block]->one_ac.data());
    std::fill(tables + 64, tables + 256, cycle[next]->dc.data());
    for (uint32_t state = 256 * block + 64; state < 256 * (block + 1); ++state) {
      carries_[state] = (256 * next - state) * kOneCoefficient;
    }
  }
}

}  // namespace feedline::jpeg
