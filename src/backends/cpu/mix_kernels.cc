#include "backends/cpu/mix_kernels.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/threads/shared_loop.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/mix_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kLanes = kBytes / 4;
// This many values of the previous item are kept at a time, so that they stay in the cache.
constexpr int64_t kChunk = 4096;

struct Float32 {
  using Stored = float;
  static HWY_INLINE Vec<float> read(const float* from) { return load(from); }
  static HWY_INLINE void write(Vec<float> value, float* to) { store(value, to); }
};

struct Bfloat16 {
  using Stored = uint16_t;
  static constexpr hn::Rebind<uint16_t, Tag<float>> kWords{};

  static HWY_INLINE Vec<float> read(const uint16_t* from) {
    return as<float>(hn::ShiftLeft<16>(hn::PromoteTo(Tag<uint32_t>(), hn::LoadU(kWords, from))));
  }
  static HWY_INLINE void write(Vec<float> value, uint16_t* to) {
    const auto bits = as<uint32_t>(value);
    const auto odd = hn::ShiftRight<16>(bits) & splat<uint32_t>(1);
    const auto rounded = hn::ShiftRight<16>(bits + splat<uint32_t>(0x7FFF) + odd);
    hn::StoreU(hn::DemoteTo(kWords, as<int32_t>(rounded)), kWords, to);
  }
};

// Highway's conversion for other targets does not round to the nearest.
#if HWY_TARGET == HWY_AVX2
struct Float16 {
  using Stored = hwy::float16_t;
  static constexpr hn::Rebind<Stored, Tag<float>> kHalves{};

  static HWY_INLINE Vec<float> read(const Stored* from) {
    return hn::PromoteTo(Tag<float>(), hn::LoadU(kHalves, from));
  }
  static HWY_INLINE void write(Vec<float> value, Stored* to) {
    hn::StoreU(hn::DemoteTo(kHalves, value), kHalves, to);
  }
};
#endif

// Mixes `count` values of each item. `count` is a multiple of the vector's length.
template <typename Type>
void mix_chunk(typename Type::Stored* first, int64_t items, int64_t stride, int64_t count,
               float own, float other) {
  std::array<float, kChunk> before;
  for (int64_t x = 0; x < count; x += kLanes) {
    store(Type::read(first + (items - 1) * stride + x), &before[x]);
  }
  for (auto* item = first; items > 0; --items, item += stride) {
    for (int64_t x = 0; x < count; x += kLanes) {
      const auto value = Type::read(item + x);
      Type::write(value * splat(own) + load(&before[x]) * splat(other), item + x);
      store(value, &before[x]);
    }
  }
}

template <typename Type>
void mix_cycle(typename Type::Stored* values, int64_t items, int64_t stride, int64_t size,
               float own, float other) {
  const int64_t whole = size / kLanes * kLanes;
  for (int64_t x = 0; x < whole; x += kChunk) {
    mix_chunk<Type>(values + x, items, stride, std::min(kChunk, whole - x), own, other);
  }
  if (whole == size) return;
  // What is left of each item is less than a vector, and is mixed in a padded copy.
  std::vector<typename Type::Stored> padded(items * kLanes);
  for (int64_t i = 0; i < items; ++i)
    std::copy_n(values + i * stride + whole, size - whole, &padded[i * kLanes]);
  mix_chunk<Type>(padded.data(), items, kLanes, kLanes, own, other);
  for (int64_t i = 0; i < items; ++i)
    std::copy_n(&padded[i * kLanes], size - whole, values + i * stride + whole);
}

template <typename Type>
bool mix_as(const Array& stack, Partner partner, float own, float other) {
  const int64_t size = stack.size() / stack.shape()[0];
  const std::vector<Cycle> cycles = mixing_cycles(partner, stack.shape()[0]);
  const auto chunk_bytes = static_cast<int64_t>(sizeof(typename Type::Stored)) * kChunk;
  const auto mix_chunks = [&](int64_t begin, int64_t end) {
    auto* values = stack.data<typename Type::Stored>() + begin * kChunk;
    const int64_t length = std::min(end * kChunk, size) - begin * kChunk;
    for (const auto [first, count, step] : cycles) {
      mix_cycle<Type>(values + first * size, count, step * size, length, own, other);
    }
  };
  run_shared_loop(divide_up(size, kChunk), chunk_bytes * stack.shape()[0], mix_chunks);
  return true;
}

bool mix(const Array& stack, Partner partner, float own, float other) {
  if (stack.dtype() == DType::kFloat32) return mix_as<Float32>(stack, partner, own, other);
  if (stack.dtype() == DType::kBfloat16) return mix_as<Bfloat16>(stack, partner, own, other);
#if HWY_TARGET == HWY_AVX2
  if (stack.dtype() == DType::kFloat16) return mix_as<Float16>(stack, partner, own, other);
#endif
  return false;
}

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(mix);
bool mix_stack(const Array& stack, Partner partner, float own, float other) {
  return HWY_DYNAMIC_DISPATCH(mix)(stack, partner, own, other);
}

}  // namespace feedline::cpu
#endif
