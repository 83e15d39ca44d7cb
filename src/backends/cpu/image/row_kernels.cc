#include "backends/cpu/image/row_kernels.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/image/row_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

constexpr Tag<uint8_t> kU8;

struct Unchanged {
  HWY_INLINE Vec<uint8_t> operator()(const uint8_t* in) const { return load(in); }
};

// The loops below end with a vector that overlaps the one before it, so that they stay in bounds.
// A row shorter than one vector is done by scalar code.

HWY_INLINE void split_row(const uint8_t* pixels, int channels, uint8_t* planes,
                          int64_t plane_stride, int width) {
  if (channels == 1) {
    std::memcpy(planes, pixels, width);
  } else if (channels == 2 || width < kBytes) {
    for (int64_t x = 0; x < width; ++x) {
      for (int c = 0; c < channels; ++c) planes[c * plane_stride + x] = *pixels++;
    }
  } else {
    for (int64_t next = 0; next < width; next += kBytes) {
      const int64_t x = std::min(next, width - kBytes);
      Vec<uint8_t> r;
      Vec<uint8_t> g;
      Vec<uint8_t> b;
      if (channels == 3) {
        hn::LoadInterleaved3(kU8, pixels + 3 * x, r, g, b);
      } else {
        Vec<uint8_t> a;
        hn::LoadInterleaved4(kU8, pixels + 4 * x, r, g, b, a);
        store(a, planes + 3 * plane_stride + x);
      }
      store(r, planes + x);
      store(g, planes + plane_stride + x);
      store(b, planes + 2 * plane_stride + x);
    }
  }
}

void split(const uint8_t* pixels, int64_t stride, Strip out, int channels, int width) {
  for (int y = 0; y < out.rows; ++y)
    split_row(pixels + y * stride, channels, out.row(0, y), out.plane_stride, width);
}

void merge(const uint8_t* planes, int64_t plane_stride, int channels, uint8_t* pixels, int width) {
  if (channels == 1) {
    std::memcpy(pixels, planes, width);
  } else if (channels == 2 || width < kBytes) {
    for (int64_t x = 0; x < width; ++x) {
      for (int c = 0; c < channels; ++c) *pixels++ = planes[c * plane_stride + x];
    }
  } else {
    for (int64_t next = 0; next < width; next += kBytes) {
      const int64_t x = std::min(next, width - kBytes);
      const auto r = load(planes + x);
      const auto g = load(planes + plane_stride + x);
      const auto b = load(planes + 2 * plane_stride + x);
      if (channels == 3) {
        hn::StoreInterleaved3(r, g, b, kU8, pixels + 3 * x);
      } else {
        hn::StoreInterleaved4(r, g, b, load(planes + 3 * plane_stride + x), kU8, pixels + 4 * x);
      }
    }
  }
}

void copy(Strip in, Strip out, int channels, int width) {
  for_each_vector(in, out, channels, width, Unchanged());
}

void reverse(Strip in, Strip out, int channels, int width) {
  const auto backwards = splat<uint8_t>(15) - (hn::Iota(kU8, 0) & splat<uint8_t>(15));
  for (int c = 0; c < channels; ++c) {
    for (int y = 0; y < in.rows; ++y) {
      const uint8_t* from = in.row(c, y);
      uint8_t* to = out.row(c, y);
      if (width < kBytes) {
        std::reverse_copy(from, from + width, to);
        continue;
      }
      for (int64_t next = 0; next < width; next += kBytes) {
        const int64_t x = std::min(next, width - kBytes);
        const auto blocks = hn::ReverseBlocks(kU8, load(from + width - kBytes - x));
        store(hn::TableLookupBytes(blocks, backwards), to + x);
      }
    }
  }
}

// Divides by 255. For every byte it rounds as a real division does, at a fraction of the cost.
FEEDLINE_VECTOR_INLINE Vec<float> to_unit(const uint8_t* in) {
  const hn::Rebind<uint8_t, Tag<float>> bytes;
  const auto value =
      hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), hn::LoadU(bytes, in)));
  // The first product is exact, so it makes no difference whether the addition is fused.
  constexpr float kHigh = 0x1.01p-8F;
  constexpr auto kLow = static_cast<float>(1.0 / 255 - kHigh);
  return hn::MulAdd(value, splat(kHigh), value * splat(kLow));
}

template <bool kNormalizes>
FEEDLINE_VECTOR_INLINE Vec<float> scaled(const uint8_t* in, Scaling scaling) {
  return kNormalizes ? (to_unit(in) - splat(scaling.mean)) / splat(scaling.deviation) : to_unit(in);
}

template <bool kNormalizes>
void scale_rows(Strip in, Scaling scaling, float* out, int64_t stride, int width,
                bool bypass_cache) {
  constexpr int64_t kLanes = kBytes / 4;
  for (int y = 0; y < in.rows; ++y) {
    const uint8_t* from = in.row(0, y);
    float* to = out + y * stride;
    int64_t x = 0;
    if (bypass_cache && reinterpret_cast<uintptr_t>(to) % kBytes == 0) {
      for (; x + kLanes <= width; x += kLanes)
        hn::Stream(scaled<kNormalizes>(from + x, scaling), Tag<float>(), to + x);
    }
    for (; x + kLanes <= width; x += kLanes) store(scaled<kNormalizes>(from + x, scaling), to + x);
    for (; x < width; ++x)
      to[x] = (static_cast<float>(from[x]) / 255.0F - scaling.mean) / scaling.deviation;
  }
}

void scale(Strip in, Scaling scaling, float* out, int64_t stride, int width, bool bypass_cache) {
  const bool normalizes = scaling.mean != 0 || scaling.deviation != 1;
  (normalizes ? scale_rows<true> : scale_rows<false>)(in, scaling, out, stride, width,
                                                      bypass_cache);
}

RowKernels kernels() { return {split, merge, copy, reverse, scale, hwy::FlushStream}; }

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(kernels);
RowKernels row_kernels() { return HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace feedline::cpu
#endif
