// Helpers for all vector kernels. Highway includes this file once for each target instruction set.

#if defined(FEEDLINE_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FEEDLINE_VECTORS_INL_H
#undef FEEDLINE_VECTORS_INL_H
#else
#define FEEDLINE_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "backends/cpu/image/strip.h"

// Emulated vectors are loops, and under sanitizers Clang takes minutes to inline them all. GCC 12
// must inline them, since its analysis of calls (-fipa-modref) miscompiles them otherwise.
#undef FEEDLINE_VECTOR_INLINE
#if HWY_TARGET == HWY_EMU128 && defined(__clang__)
#define FEEDLINE_VECTOR_INLINE inline HWY_NOINLINE
#else
#define FEEDLINE_VECTOR_INLINE HWY_INLINE
#endif

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// A vector is one, two or four 16-byte blocks.
inline constexpr int64_t kBlocks = HWY_TARGET == HWY_AVX3_DL ? 4 : HWY_TARGET == HWY_AVX2 ? 2 : 1;
inline constexpr int64_t kBytes = 16 * kBlocks;

template <typename T>
using Tag = hn::FixedTag<T, kBytes / sizeof(T)>;
template <typename T>
using Vec = hn::Vec<Tag<T>>;

template <typename T>
FEEDLINE_VECTOR_INLINE Vec<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}
template <typename T>
FEEDLINE_VECTOR_INLINE void store(Vec<T> value, T* to) {
  hn::StoreU(value, Tag<T>(), to);
}
template <typename T>
FEEDLINE_VECTOR_INLINE Vec<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}
template <typename T, typename V>
FEEDLINE_VECTOR_INLINE Vec<T> as(V value) {
  return hn::BitCast(Tag<T>(), value);
}

/// Interleaves the lanes of the low, or the high, half of each block.
template <typename V>
FEEDLINE_VECTOR_INLINE V zip_low(V a, V b) {
  return hn::InterleaveLower(hn::DFromV<V>(), a, b);
}
template <typename V>
FEEDLINE_VECTOR_INLINE V zip_high(V a, V b) {
  return hn::InterleaveUpper(hn::DFromV<V>(), a, b);
}

/// a[2i] * b[2i] + a[2i + 1] * b[2i + 1]
FEEDLINE_VECTOR_INLINE Vec<int32_t> multiply_pairs(Vec<int16_t> a, Vec<int16_t> b) {
  auto odd = splat<int32_t>(0);
  const auto even = hn::ReorderWidenMulAccumulate(Tag<int32_t>(), a, b, odd, odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

// The two pack functions narrow with saturation. Each 16-byte block of the result holds a's block
// and then b's, which undoes zip_low and zip_high. Highway's own functions would shuffle across
// blocks, at twice the cost.

FEEDLINE_VECTOR_INLINE Vec<int16_t> pack_words(Vec<int32_t> a, Vec<int32_t> b) {
#if HWY_TARGET == HWY_AVX3_DL
  return {_mm512_packs_epi32(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_packs_epi32(a.raw, b.raw)};
#else
  const hn::Half<Tag<int16_t>> half;
  return hn::Combine(Tag<int16_t>(), hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

FEEDLINE_VECTOR_INLINE Vec<uint8_t> pack_bytes(Vec<int16_t> a, Vec<int16_t> b) {
#if HWY_TARGET == HWY_AVX3_DL
  return {_mm512_packus_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_packus_epi16(a.raw, b.raw)};
#else
  const hn::Half<Tag<uint8_t>> half;
  return hn::Combine(Tag<uint8_t>(), hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

#if HWY_TARGET != HWY_AVX3_DL
/// Narrows to bytes with saturation, in order: all of `first`, then all of `second`.
FEEDLINE_VECTOR_INLINE Vec<uint8_t> narrow(Vec<int16_t> first, Vec<int16_t> second) {
#if HWY_TARGET == HWY_AVX2
  return {_mm256_permute4x64_epi64(pack_bytes(first, second).raw, 0xD8)};
#else
  return pack_bytes(first, second);
#endif
}
#endif

/// Puts four vectors that were packed from 32 bits to 8 back in order.
FEEDLINE_VECTOR_INLINE Vec<uint8_t> order_packed(Vec<uint8_t> packed) {
#if HWY_TARGET == HWY_AVX3_DL
  const auto order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return {_mm512_permutexvar_epi32(order, packed.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_permutevar8x32_epi32(packed.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  return packed;
#endif
}

/// These widen the low or the high half of each block to 16 bits. `pack_bytes` undoes them.
FEEDLINE_VECTOR_INLINE Vec<int16_t> widen_low(Vec<uint8_t> bytes) {
  return as<int16_t>(zip_low(bytes, splat<uint8_t>(0)));
}
FEEDLINE_VECTOR_INLINE Vec<int16_t> widen_high(Vec<uint8_t> bytes) {
  return as<int16_t>(zip_high(bytes, splat<uint8_t>(0)));
}

/// The vector form of `times_fraction` in plan/arithmetic.h.
FEEDLINE_VECTOR_INLINE Vec<int16_t> times_fraction(Vec<int16_t> value, Vec<int16_t> fraction) {
  return hn::MulFixedPoint15(value, fraction);
}

/// Drops `kBits` fractional bits, with rounding.
template <int kBits>
FEEDLINE_VECTOR_INLINE Vec<int16_t> round_off(Vec<int16_t> value) {
  return times_fraction(value, splat<int16_t>(1 << (15 - kBits)));
}

/// Sets each vector of `out` to `function(address)`, where the address is the same position in
/// `in`. The function must be a function object, because compilers do not compile a lambda for the
/// target's instructions.
template <typename Function>
HWY_INLINE void for_each_vector(Strip in, Strip out, int channels, int width, Function function) {
  for (int c = 0; c < channels; ++c) {
    for (int y = 0; y < in.rows; ++y) {
      const uint8_t* from = in.row(c, y);
      uint8_t* to = out.row(c, y);
      for (int64_t x = 0; x < width; x += kBytes) store(function(from + x), to + x);
    }
  }
}

#if HWY_TARGET != HWY_AVX3_DL
/// Loads the first block from `low`, and the second block, if vectors have two, from `high`.
template <typename T>
FEEDLINE_VECTOR_INLINE Vec<T> load_blocks(const T* low, [[maybe_unused]] const T* high) {
#if HWY_TARGET == HWY_AVX2
  const hn::Half<Tag<T>> half;
  return hn::Combine(Tag<T>(), hn::LoadU(half, high), hn::LoadU(half, low));
#else
  return load(low);
#endif
}
#endif

}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
