#include "backends/cpu/audio/spectrum_kernels.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/audio/spectrum_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kLanes = kBytes / 4;
constexpr int64_t kPoint = 2 * kLanes;  // The floats of one complex value of each frame.

using V = Vec<float>;

struct Complex {
  V re;
  V im;
};

FEEDLINE_VECTOR_INLINE Complex load_point(const float* from) {
  return {load(from), load(from + kLanes)};
}
FEEDLINE_VECTOR_INLINE void store_point(Complex value, float* to) {
  store(value.re, to);
  store(value.im, to + kLanes);
}
FEEDLINE_VECTOR_INLINE Complex plus(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
FEEDLINE_VECTOR_INLINE Complex minus(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
/// a + i b, and a - i b
FEEDLINE_VECTOR_INLINE Complex plus_i(Complex a, Complex b) { return {a.re - b.im, a.im + b.re}; }
FEEDLINE_VECTOR_INLINE Complex minus_i(Complex a, Complex b) { return {a.re + b.im, a.im - b.re}; }
FEEDLINE_VECTOR_INLINE Complex times(Complex a, float factor) {
  return {a.re * splat(factor), a.im * splat(factor)};
}
FEEDLINE_VECTOR_INLINE Complex turned(Complex a, FftPlan::Turn turn) {
  return plus_i(times(a, turn.cosine), times(a, turn.sine));
}
FEEDLINE_VECTOR_INLINE V squared(Complex a) { return a.re * a.re + a.im * a.im; }

/// The inputs and outputs of one butterfly. The first butterfly of a block needs no twiddles.
template <bool kTwiddled>
struct ButterflyPoints {
  float* first;
  int64_t step;
  const FftPlan::Turn* twiddles;

  HWY_INLINE Complex get(int64_t k) const { return load_point(first + k * step); }
  HWY_INLINE void put(int64_t k, Complex value) const {
    store_point(kTwiddled && k > 0 ? turned(value, twiddles[k - 1]) : value, first + k * step);
  }
};

template <int kRadix, typename Points>
HWY_INLINE void butterfly(Points x, const FftPlan::Stage& stage, [[maybe_unused]] float* spare) {
  const Complex first = x.get(0);
  if constexpr (kRadix == 2) {
    const Complex second = x.get(1);
    x.put(0, plus(first, second));
    x.put(1, minus(first, second));
  } else if constexpr (kRadix == 4) {
    const Complex even_sum = plus(first, x.get(2));
    const Complex even_difference = minus(first, x.get(2));
    const Complex odd_sum = plus(x.get(1), x.get(3));
    const Complex odd_difference = minus(x.get(1), x.get(3));
    x.put(0, plus(even_sum, odd_sum));
    x.put(1, minus_i(even_difference, odd_difference));
    x.put(2, minus(even_sum, odd_sum));
    x.put(3, plus_i(even_difference, odd_difference));
  } else if constexpr (kRadix == 5) {
    // The cosines and sines of one fifth and two fifths of a turn.
    constexpr float kCos1 = 0.30901699437494745F;
    constexpr float kCos2 = -0.8090169943749473F;
    constexpr float kSin1 = 0.9510565162951535F;
    constexpr float kSin2 = 0.5877852522924732F;
    const Complex outer_sum = plus(x.get(1), x.get(4));
    const Complex outer_difference = minus(x.get(1), x.get(4));
    const Complex inner_sum = plus(x.get(2), x.get(3));
    const Complex inner_difference = minus(x.get(2), x.get(3));
    x.put(0, plus(first, plus(outer_sum, inner_sum)));
    const Complex even1 = plus(first, plus(times(outer_sum, kCos1), times(inner_sum, kCos2)));
    const Complex odd1 = plus(times(outer_difference, kSin1), times(inner_difference, kSin2));
    x.put(1, minus_i(even1, odd1));
    x.put(4, plus_i(even1, odd1));
    const Complex even2 = plus(first, plus(times(outer_sum, kCos2), times(inner_sum, kCos1)));
    const Complex odd2 = minus(times(outer_difference, kSin2), times(inner_difference, kSin1));
    x.put(2, minus_i(even2, odd2));
    x.put(3, plus_i(even2, odd2));
  } else {
    const int64_t radix = stage.radix;
    for (int64_t k = 0; k < radix; ++k) store_point(x.get(k), spare + k * kPoint);
    for (int64_t k = 0; k < radix; ++k) {
      Complex sum = first;
      for (int64_t n = 1, root = k; n < radix; ++n, root += root + k < radix ? k : k - radix) {
        sum = plus(sum, turned(load_point(spare + n * kPoint), stage.roots[root]));
      }
      x.put(k, sum);
    }
  }
}

template <int kRadix>
void run_stage(const FftPlan::Stage& stage, float* points, int64_t count, float* spare) {
  const int64_t radix = stage.radix;
  const int64_t step = stage.span * kPoint;
  const FftPlan::Turn* const all_twiddles = stage.twiddles.data();
  for (float* block = points; block < points + count * kPoint; block += radix * step) {
    butterfly<kRadix>(ButterflyPoints<false>{block, step, nullptr}, stage, spare);
    const FftPlan::Turn* twiddles = all_twiddles;
    for (float* first = block + kPoint; first < block + step; first += kPoint) {
      butterfly<kRadix>(ButterflyPoints<true>{first, step, twiddles += radix - 1}, stage, spare);
    }
  }
}

void run_stages(const FftPlan& plan, float* points, float* spare) {
  constexpr int kAnyRadix = 0;
  for (const FftPlan::Stage& stage : plan.stages) {
    const auto run = stage.radix == 2   ? run_stage<2>
                     : stage.radix == 4 ? run_stage<4>
                     : stage.radix == 5 ? run_stage<5>
                                        : run_stage<kAnyRadix>;
    run(stage, points, plan.points, spare);
  }
}

// For each position in a frame, writes a vector with all frames' values there, times the window. It
// runs on to a multiple of 4 positions.
void gather_frames(const float* const* frames, std::span<const float> window, float* out,
                   int64_t step) {
  constexpr int64_t kHigh = kLanes - 4;
  for (int64_t n = 0; n < std::ssize(window); n += 4, out += 4 * step) {
    const V a = load_blocks(frames[0] + n, frames[kHigh] + n);
    const V b = load_blocks(frames[1] + n, frames[kHigh + 1] + n);
    const V c = load_blocks(frames[2] + n, frames[kHigh + 2] + n);
    const V d = load_blocks(frames[3] + n, frames[kHigh + 3] + n);
    store(zip_low(zip_low(a, c), zip_low(b, d)) * splat(window[n]), out);
    store(zip_high(zip_low(a, c), zip_low(b, d)) * splat(window[n + 1]), out + step);
    store(zip_low(zip_high(a, c), zip_high(b, d)) * splat(window[n + 2]), out + 2 * step);
    store(zip_high(zip_high(a, c), zip_high(b, d)) * splat(window[n + 3]), out + 3 * step);
  }
}

void square_bins(const FftPlan& plan, const float* points, float* out) {
  const int32_t* places = plan.places.data();
  const FftPlan::Turn* turns = plan.unpacking.data();
  const int64_t count = plan.points;
  const bool is_packed = count != plan.size;
  for (int64_t k = 0; k <= count / 2; ++k) {
    const Complex a = load_point(points + places[k] * kPoint);
    if (!is_packed) {
      store(squared(a), out + k * kLanes);
      continue;
    }
    const Complex b = load_point(points + places[k == 0 ? 0 : count - k] * kPoint);
    const Complex even{a.re + b.re, a.im - b.im};
    const Complex odd = turned({a.im + b.im, b.re - a.re}, turns[k]);
    store(squared(plus(even, odd)), out + k * kLanes);
    store(squared(minus(even, odd)), out + (count - k) * kLanes);
  }
}

void raise_squares(std::span<float> squares, float power) {
  if (power == 1) {
    for (size_t i = 0; i < squares.size(); i += kLanes) {
      store(hn::Sqrt(load(&squares[i])), &squares[i]);
    }
  } else if (power != 2) {
    for (float& square : squares) square = std::pow(square, power / 2);
  }
}

void project_column(const std::vector<audio::Band>& bands, const float* in, int64_t in_stride,
                    float* out, int64_t out_stride) {
  for (const audio::Band& band : bands) {
    const float* source = in + band.first * in_stride;
    V sum = splat(0.0F);
    for (const float weight : band.weights) {
      sum += splat(weight) * load(source);
      source += in_stride;
    }
    store(sum, std::exchange(out, out + out_stride));
  }
}

void transform(const audio::Spectrum& spectrum, const FftPlan& plan,
               const std::vector<audio::Band>* bands, const float* wave, Lines out, Arena& arena) {
  const bool is_packed = plan.points != plan.size;
  // Unpacking doubles the values, so the window halves them.
  const std::span window = arena.array<float>(round_up<int64_t>(plan.size, 4));
  std::ranges::fill(window, 0.0F);
  for (int64_t n = 0; n < plan.size; ++n) window[n] = (*spectrum.window)[n] / (is_packed ? 2 : 1);
  const std::span points = arena.array<float>((plan.points + 4) * kPoint);
  const int64_t largest_radix = plan.stages.empty() ? 1 : plan.stages.back().radix;
  float* spare = arena.array<float>(largest_radix * kPoint).data();
  const std::span bins = arena.array<float>(spectrum.bins() * kLanes);

  for (int64_t frame = 0; frame < out.length(); frame += kLanes) {
    const float* frames[kLanes];
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      frames[lane] = wave + std::min(frame + lane, out.length() - 1) * spectrum.hop;
    }
    if (!is_packed) std::ranges::fill(points, 0.0F);
    gather_frames(frames, window, points.data(), is_packed ? kLanes : kPoint);
    run_stages(plan, points.data(), spare);
    square_bins(plan, points.data(), bins.data());
    raise_squares(bins, spectrum.power);
    if (bands != nullptr) {
      project_column(*bands, bins.data(), kLanes, out.first + frame, out.stride);
      continue;
    }
    for (int64_t k = 0; k < out.count; ++k) store(load(&bins[k * kLanes]), out.line(k) + frame);
  }
}

void project(const std::vector<audio::Band>& bands, Lines in, Lines out) {
  for (int64_t time = 0; time < out.length(); time += kLanes) {
    project_column(bands, in.first + time, in.stride, out.first + time, out.stride);
  }
}

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(transform);
void transform_frames(const audio::Spectrum& spectrum, const FftPlan& plan,
                      const std::vector<audio::Band>* bands, const float* wave, Lines out,
                      Arena& arena) {
  HWY_DYNAMIC_DISPATCH(transform)(spectrum, plan, bands, wave, out, arena);
}

HWY_EXPORT(project);
void project_lines(const std::vector<audio::Band>& bands, Lines in, Lines out) {
  HWY_DYNAMIC_DISPATCH(project)(bands, in, out);
}

}  // namespace feedline::cpu
#endif
