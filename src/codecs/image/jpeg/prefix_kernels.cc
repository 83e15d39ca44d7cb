// Most photos have Huffman tables of their own, so these tables are built for nearly every image.
// An entry is its first symbol, joined to the entry for the bits after that. Those entries are the
// tails: smaller tables, which are built first, and in the same way.

#include "codecs/image/jpeg/prefix_kernels.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/image/jpeg/prefix_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::jpeg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kWidth = HuffmanTables::kLookupBits;
/// A lookup needs at least a code of one bit, and the sign.
constexpr int kLeastWidth = 2;
/// A value with more bits does not fit a prefix's byte.
constexpr int kMaxPrefixSize = 7;

struct Entries {
  Action* actions;
  uint32_t* prefixes;

  Entries from(size_t first) const { return {actions + first, prefixes + first}; }
};

/// An AC symbol with its value.
struct First {
  uint32_t pattern;  ///< The code and the value, as they are in the stream.
  uint32_t bits;
  uint32_t advance;
  uint8_t value;
};

// Joins `first` to `count` tails. An entry of `out` stays as it is if the result does not fit.
HWY_INLINE void join(const First& first, Entries tails, size_t count, Entries out) {
  const hn::CappedTag<uint64_t, 1 << kLeastWidth> words;
  const hn::RebindToSigned<decltype(words)> signed_words;
  const hn::Rebind<uint32_t, decltype(words)> halves;
  const hn::Repartition<uint16_t, decltype(words)> quarters;
  const auto most_bits = hn::Set(signed_words, HuffmanTables::kMaxLookupBits - first.bits);
  const auto value = hn::Set(words, uint64_t{first.value} << 8 * (first.advance - 1));
  for (size_t i = 0; i < count; i += hn::Lanes(words)) {
    auto* action = reinterpret_cast<uint64_t*>(out.actions + i);
    const auto tail = hn::LoadU(words, reinterpret_cast<const uint64_t*>(tails.actions + i));
    const auto bits = tail & hn::Set(words, 63);
    const auto prefix =
        value | hn::ShiftLeftSame(hn::PromoteTo(words, hn::LoadU(halves, tails.prefixes + i)),
                                  static_cast<int>(8 * first.advance));
    const auto is_too_long = hn::RebindMask(words, hn::BitCast(signed_words, bits) > most_bits);
    const auto fits = hn::AndNot(hn::Or(bits == hn::Zero(words), is_too_long),
                                 hn::ShiftRight<32>(prefix) == hn::Zero(words));

    // The tail's value is now read along with the first symbol's bits, which its bias must cancel.
    const auto excess = hn::ShiftLeft<Action::kBiasShift>((hn::Set(words, first.pattern) << bits) &
                                                          hn::Set(words, 0xFFFF));
    const auto joined =
        hn::BitCast(words, hn::BitCast(quarters, tail) - hn::BitCast(quarters, excess)) +
        hn::Set(words, Action::passing(first.bits, first.advance));
    hn::StoreU(hn::IfThenElse(fits, joined, hn::LoadU(words, action)), words, action);
    hn::StoreU(hn::TruncateTo(halves, hn::IfThenElseZero(fits, prefix)), halves, out.prefixes + i);
  }
}

// Fills a table for lookups of `width` bits with single symbols.
void copy_singles(Bytes source, const Action* singles, int width, Entries out) {
  const size_t count = size_t{1} << width;
  std::fill_n(out.prefixes, count, 0);
  if (width == kWidth) {
    std::copy_n(singles, count, out.actions);
    return;
  }
  // The codes that are short enough come first.
  size_t resolved = 0;
  for (int length = 1; length < width; ++length) resolved += source[length - 1] << (width - length);
  for (size_t i = 0; i < resolved; ++i) out.actions[i] = singles[i << (kWidth - width)];
  std::fill(out.actions + resolved, out.actions + count, Action());
}

// The tails for n bits start at entry 2^n.
void join_to_tails(Bytes source, int width, Entries tails, Entries out) {
  const uint8_t* symbol = &source[16];
  uint32_t code = 0;
  for (int length = 1; length < width - kLeastWidth; ++length, code *= 2) {
    for (int count = source[length - 1]; count > 0; --count, ++symbol, ++code) {
      const int size = *symbol & 15;
      const uint32_t advance = (*symbol >> 4) + 1;
      const int rest = width - length - size;
      if (size == 0 || size > kMaxPrefixSize || advance > HuffmanTables::kPrefixLength ||
          rest < kLeastWidth) {
        continue;
      }
      for (uint32_t number = 0; number < 1U << size; ++number) {
        const uint32_t pattern = code << size | number;
        const uint8_t value = number >> (size - 1) != 0 ? number : number + 1 - (1 << size);
        join({pattern, static_cast<uint32_t>(length + size), advance, value},
             tails.from(size_t{1} << rest), size_t{1} << rest, out.from(size_t{pattern} << rest));
      }
    }
  }
}

void build_prefixed(Bytes source, const HuffmanTables::Table& singles, HuffmanTables::Table& out) {
  constexpr size_t kTails = 2 << (kWidth - kLeastWidth);
  std::array<Action, kTails> actions;
  std::array<uint32_t, kTails>
      prefixes;  // NOLINT(cppcoreguidelines-pro-type-member-init): written first
  const Entries tails{actions.data(), prefixes.data()};
  const auto fill = [&](int width, Entries entries) {
    copy_singles(source, singles.actions.data(), width, entries);
    join_to_tails(source, width, tails, entries);
  };
  // A first symbol takes at least the shortest code, and one bit of its value.
  const int widest_tail = kWidth - (source[0] != 0 ? 2 : 3);
  for (int width = kLeastWidth; width <= widest_tail; ++width)
    fill(width, tails.from(size_t{1} << width));
  fill(kWidth, {out.actions.data(), out.prefixes.data()});
}

}  // namespace
}  // namespace feedline::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::jpeg {

HWY_EXPORT(build_prefixed);
void build_prefixed_table(Bytes source, const HuffmanTables::Table& singles,
                          HuffmanTables::Table& out) {
  HWY_DYNAMIC_DISPATCH(build_prefixed)(source, singles, out);
}

}  // namespace feedline::jpeg
#endif
