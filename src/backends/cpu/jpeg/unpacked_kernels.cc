// Each section of an unpacked row leaves out the zeros that a mask in another section marks. A byte
// shuffle puts them back, eight items at a time, with a pattern that is looked up by the mask.

#include "backends/cpu/jpeg/unpacked_kernels.h"

#include <bit>
#include <cstring>

#include "core/binary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/jpeg/unpacked_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/jpeg/idct-inl.h"
#include "backends/cpu/vectors-inl.h"

#ifndef FEEDLINE_UNPACKED_PATTERNS
#define FEEDLINE_UNPACKED_PATTERNS
namespace feedline::cpu {
namespace {

/// For each mask, the shuffle that spreads consecutive items over the places of its set bits, and
/// zeroes the others. `order` says which bit each place of the result stands for.
template <size_t kItemBytes>
constexpr auto make_patterns(std::array<int, 8> order) {
  std::array<std::array<uint8_t, 8 * kItemBytes>, 256> patterns{};
  for (unsigned mask = 0; mask < 256; ++mask) {
    for (size_t byte = 0; byte < 8 * kItemBytes; ++byte) {
      const unsigned bit = 1U << order[byte / kItemBytes];
      const size_t item = std::popcount(mask & (bit - 1));
      patterns[mask][byte] = (mask & bit) != 0 ? item * kItemBytes + byte % kItemBytes : 0x80;
    }
  }
  return patterns;
}

alignas(64) constexpr auto kBytePatterns = make_patterns<1>({0, 1, 2, 3, 4, 5, 6, 7});
alignas(64) constexpr auto kWordPatterns = make_patterns<2>({0, 1, 2, 3, 4, 5, 6, 7});
/// These also put a row's columns in the order that the IDCT takes.
alignas(64) constexpr auto kRowPatterns = make_patterns<2>({0, 4, 2, 6, 1, 3, 5, 7});

/// How many blocks go through each step at once: few enough for the L1 cache.
constexpr int kBlocksAtOnce = 64;

}  // namespace
}  // namespace feedline::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE uint64_t set_bits(uint64_t word) { return word; }

// Sets one bit for each nibble that is zero.
HWY_INLINE uint64_t escape_bits(uint64_t word) {
  constexpr uint64_t kLowBits = 0x7777777777777777;
  return ~(((word & kLowBits) + kLowBits) | word | kLowBits);
}

// Counts the bits that `kSelect` gives for the bytes of a section from `begin` to `end`.
template <uint64_t (*kSelect)(uint64_t)>
HWY_INLINE size_t count_in(Bytes section, size_t begin, size_t end) {
  if (end > section.size()) jpeg::refuse_malformed_coefficients();
  size_t bits = 0;
  for (; begin + 8 <= end; begin += 8) {
    bits += hwy::PopCount(kSelect(load_little_endian<uint64_t>(section.data() + begin)));
  }
  const uint64_t rest = (uint64_t{1} << 8 * (end - begin)) - 1;
  return bits + hwy::PopCount(kSelect(load_little_endian<uint64_t>(section.data() + begin)) & rest);
}

template <typename T>
FEEDLINE_VECTOR_INLINE Words spread(const T* low, const T* high, const uint8_t* low_pattern,
                                    const uint8_t* high_pattern) {
  return as<int16_t>(hn::TableLookupBytesOr0(as<uint8_t>(load_blocks(low, high)),
                                             load_blocks(low_pattern, high_pattern)));
}

/// Where a block starts in each section of a row of MCUs.
struct RowCursor {
  size_t block = 0;
  size_t row_mask = 0;
  size_t value = 0;
  /// The escapes before the byte that holds the nibble of `value`.
  size_t escapes = 0;

  /// Returns the cursor of a later block. Throws DataError unless the sections reach that far, so
  /// the blocks before it can be expanded without further checks.
  HWY_INLINE RowCursor at(size_t later, const jpeg::UnpackedRow& row) const {
    RowCursor next{later};
    next.row_mask = row_mask + count_in<set_bits>(row.block_masks, block, later);
    next.value = value + count_in<set_bits>(row.row_masks, row_mask, next.row_mask);
    if ((next.value + 1) / 2 > row.nibbles.size()) jpeg::refuse_malformed_coefficients();
    next.escapes = escapes + count_in<escape_bits>(row.nibbles, value / 2, next.value / 2);
    const bool ends_in_escape = next.value % 2 == 1 && (row.nibbles[next.value / 2] & 15) == 0;
    if (next.escapes + (ends_in_escape ? 1 : 0) > row.wide_values.size() / 2) {
      jpeg::refuse_malformed_coefficients();
    }
    return next;
  }
};

// Writes 8 row masks for each of `count` blocks, and then those of an empty block.
HWY_INLINE void expand_masks(const uint8_t* block_masks, const uint8_t* row_masks, int count,
                             uint8_t* out) {
  const hn::Full64<uint8_t> eight;
  for (int block = 0; block < count; ++block, out += 8) {
    const uint8_t rows = block_masks[block];
    const auto pattern = hn::LoadU(eight, kBytePatterns[rows].data());
    hn::StoreU(hn::TableLookupBytesOr0(hn::LoadU(eight, row_masks), pattern), eight, out);
    row_masks += hwy::PopCount(rows);
  }
  std::memset(out, 0, 8);
}

// Writes the values of `count` nibbles, and garbage up to the end of a vector.
HWY_INLINE void expand_values(const uint8_t* nibbles, const uint8_t* wide_values, size_t count,
                              int16_t* out) {
  const hn::Rebind<uint8_t, Tag<int32_t>> bytes;
  for (size_t at = 0; at < count; at += kBytes / 2) {
    const auto pairs = hn::PromoteTo(Tag<int32_t>(), hn::LoadU(bytes, nibbles + at / 2));
    // Each nibble goes to the top of a word, and the shift back extends its sign.
    const Words small =
        hn::ShiftRight<12>(as<int16_t>(hn::ShiftLeft<12>(pairs) | hn::ShiftLeft<24>(pairs)));
    std::array<uint8_t, 8> escapes{};
    hn::StoreMaskBits(Tag<int16_t>(), small == splat<int16_t>(0), escapes.data());
    const uint8_t* middle = wide_values + 2 * hwy::PopCount(escapes[0]);
    store(small | spread(wide_values, middle, kWordPatterns[escapes[0]].data(),
                         kWordPatterns[escapes[1]].data()),
          out + at);
    wide_values = middle + 2 * hwy::PopCount(escapes[1]);
  }
}

// Transforms `count` expanded blocks.
template <int kSide>
HWY_NOINLINE void transform(const uint8_t* masks, const int16_t* values, int count,
                            const int16_t* quantizers, uint8_t* out, int64_t stride) {
  for (int block = 0; block < count; block += kIdctBlocks) {
    const uint8_t* next_masks = masks + 8 * (kIdctBlocks - 1);
    const int16_t* next =
        values + (kIdctBlocks - 1) * hwy::PopCount(load_little_endian<uint64_t>(masks));
    std::array<Words, 8> rows;
#pragma GCC unroll 8
    for (int y = 0; y < 8; ++y) {
      rows[y] =
          spread(values, next, kRowPatterns[masks[y]].data(), kRowPatterns[next_masks[y]].data());
      values += hwy::PopCount(masks[y]);
      next += hwy::PopCount(next_masks[y]);
    }
    const auto even = [&](int rank, int a, int b) HWY_ATTR {
      return zip_low(rows[a], rows[b]) * load(quantizers + 32 * rank);
    };
    const auto odd = [&](int rank, int a, int b) HWY_ATTR {
      return zip_high(rows[a], rows[b]) * load(quantizers + 32 * rank + 16);
    };
    idct_operands<kSide>({even(0, 0, 4), even(1, 2, 6), even(2, 1, 3), even(3, 5, 7)},
                         {odd(0, 0, 4), odd(1, 2, 6), odd(2, 1, 3), odd(3, 5, 7)}, out, stride);
    masks += 8 * kIdctBlocks;
    values = next;
    out += kSide * kIdctBlocks;
  }
}

void take_means(const uint8_t* masks, const int16_t* values, int count, const int16_t* quantizers,
                uint8_t* out, int64_t /*stride*/) {
  for (int block = 0; block < count; ++block, masks += 8) {
    out[block] =
        fl_jpeg_block_mean(static_cast<int16_t>((*masks & 1) != 0 ? *values * *quantizers : 0));
    values += hwy::PopCount(load_little_endian<uint64_t>(masks));
  }
}

void decode_runs(const jpeg::UnpackedRow& row, std::span<const BlockRun> runs) {
  // NOLINTBEGIN(cppcoreguidelines-pro-type-member-init): they are written before they are used
  alignas(64) std::array<uint8_t, 8 * (kBlocksAtOnce + 1)> masks;
  alignas(64) std::array<int16_t, 64 * kBlocksAtOnce + kBytes> expanded;
  // NOLINTEND(cppcoreguidelines-pro-type-member-init)
  RowCursor end;
  for (const BlockRun& run : runs) {
    for (int done = 0; done < run.count; done += kBlocksAtOnce) {
      const int count = std::min(kBlocksAtOnce, run.count - done);
      const RowCursor begin = end.at(run.first + done, row);
      end = begin.at(begin.block + count, row);
      expand_masks(&row.block_masks[begin.block], row.row_masks.data() + begin.row_mask, count,
                   masks.data());
      // The first byte may start with a nibble of the block before.
      const size_t extra = begin.value % 2;
      expand_values(row.nibbles.data() + begin.value / 2,
                    row.wide_values.data() + 2 * begin.escapes, end.value - begin.value + extra,
                    expanded.data());
      const auto transform_blocks = run.block_side == 8   ? transform<8>
                                    : run.block_side == 4 ? transform<4>
                                    : run.block_side == 2 ? transform<2>
                                                          : take_means;
      transform_blocks(masks.data(), &expanded[extra], count, run.quantizers,
                       run.out + int64_t{done} * run.block_side, run.row_stride);
    }
  }
}

UnpackedKernel kernel_for_runs() { return decode_runs; }

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(kernel_for_runs);
UnpackedKernel unpacked_kernel() { return HWY_DYNAMIC_DISPATCH(kernel_for_runs)(); }

}  // namespace feedline::cpu
#endif
