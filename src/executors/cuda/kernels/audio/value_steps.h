#pragma once

#include <cmath>
#include <numbers>

#include "executors/cuda/kernels/kernel.h"
#include "plan/arithmetic.h"
#include "plan/audio/primitives.h"

// Value steps are the primitives that change each value independently. The pass that computes a
// value applies them as it stores it.
//
// All audio kernels do the same float operations as the CPU back end, in the same order.

namespace feedline::cuda::sound {

struct Range {
  int begin;
  int end;

  constexpr bool contains(int at) const { return at >= begin && at < end; }
};

struct ValueStep {
  enum class Kind : uint8_t { kScale, kLogarithm, kRaise, kNoise, kFill, kFillWithMean };

  /// A value gets the noise at index `first + line * stride + time`.
  struct Noise {
    uint64_t key;
    int first;
    int stride;
  };
  /// One part of a Mask.
  struct Fill {
    Range time;
    Range lines;
    Range rows;
    int rows_in_plane;
    float value;

    constexpr bool covers(int line, int at) const {
      return time.contains(at) && lines.contains(line) && rows.contains(line % rows_in_plane);
    }
  };

  Kind kind;
  union {
    Fill fill;
    Noise noise;
    audio::Scale scale;
    audio::Logarithm logarithm;
  };
};

// These two propagate a NaN, which fmaxf and fminf do not.
FL_GPU float at_least(float x, float low) { return x < low ? low : x; }
FL_GPU float at_most(float x, float high) { return x > high ? high : x; }

FL_GPU float scaled(float x, audio::Scale scale) {
  return at_most(at_least(x * scale.gain + scale.offset, -scale.limit), scale.limit);
}

FL_GPU float logged(float x, audio::Logarithm log) {
  constexpr int32_t kHalfRootTwo = 0x3F3504F3;
  x = at_least(x + log.offset, log.floor);
  if (!(x < INFINITY)) return x;
  int32_t bits = 0;
  memcpy(&bits, &x, sizeof bits);
  const int32_t exponent = (bits - kHalfRootTwo) >> 23;
  bits -= exponent * (1 << 23);
  float mantissa = 0;
  memcpy(&mantissa, &bits, sizeof bits);
  // ln(m) = 2 artanh((m - 1) / (m + 1))
  const float z = (mantissa - 1) / (mantissa + 1);
  const float square = z * z;
  const float series = ((2.0F / 7 * square + 2.0F / 5) * square + 2.0F / 3) * square + 2;
  return (series * z + static_cast<float>(exponent) * std::numbers::ln2_v<float>)*log.factor;
}

/// Applies one step to a value. `measured` is what a kernel of measures.h found: the lowest value
/// to keep, the mean, or the gain of each line's noise.
FL_GPU float apply(const ValueStep& step, const float* measured, int line, int time, float x) {
  using Kind = ValueStep::Kind;
  switch (step.kind) {
    case Kind::kScale:
      return scaled(x, step.scale);
    case Kind::kLogarithm:
      return logged(x, step.logarithm);
    case Kind::kRaise:
      return at_least(x, *measured);
    case Kind::kNoise:
      return x + measured[line] * noise_value(step.noise.key,
                                              step.noise.first + line * step.noise.stride + time);
    case Kind::kFill:
      return step.fill.covers(line, time) ? step.fill.value : x;
    case Kind::kFillWithMean:
      return step.fill.covers(line, time) ? *measured : x;
  }
  return x;
}

}  // namespace feedline::cuda::sound
