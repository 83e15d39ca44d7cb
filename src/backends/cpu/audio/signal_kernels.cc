#include "backends/cpu/audio/signal_kernels.h"

#include <algorithm>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/audio/signal_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kLanes = kBytes / 4;

using V = Vec<float>;
using Four = hn::FixedTag<float, 4>;

/// Eight running sums on every target, so that the order of additions does not depend on the vector
/// width.
class EightSums {
 public:
  HWY_INLINE EightSums(const float* values, const float* weights)
      : values_(values), weights_(weights), low_(product(0)), high_(product(8 - kLanes)) {}

  HWY_INLINE void add(int64_t at) {
    low_ += product(at);
    if constexpr (kLanes == 4) high_ += product(at + 4);
  }

  HWY_INLINE hn::Vec<Four> folded() const {
#if HWY_TARGET == HWY_AVX2
    return hn::LowerHalf(Four(), low_) + hn::UpperHalf(Four(), low_);
#else
    return low_ + high_;
#endif
  }

 private:
  HWY_INLINE V product(int64_t at) const { return load(values_ + at) * load(weights_ + at); }

  const float* values_;
  const float* weights_;
  V low_;
  V high_;
};

/// Steps from one output's taps and weights to the next one's.
struct SincCursor {
  const float* values;
  const float* weights;
  const int32_t* advances;
  int64_t taps;
  int64_t phases;
  int64_t phase;

  HWY_INLINE EightSums next() {
    const EightSums sums(values, weights + phase * taps);
    values += advances[phase];
    phase = phase + 1 == phases ? 0 : phase + 1;
    return sums;
  }
};

// It makes four outputs at a time, so that their sums run in parallel and are reduced together.
void resample(const SincTable& table, const float* in, audio::Interval time, float* out) {
  const int64_t phases = table.resample.to;
  SincCursor cursor{in,     table.weights.data(), table.advances.data(), table.resample.taps(),
                    phases, time.begin % phases};
  for (int64_t i = 0; i < time.length(); i += 4) {
    EightSums a = cursor.next();
    EightSums b = cursor.next();
    EightSums c = cursor.next();
    EightSums d = cursor.next();
    for (int64_t tap = 8; tap < cursor.taps; tap += 8) {
      a.add(tap);
      b.add(tap);
      c.add(tap);
      d.add(tap);
    }
    const auto ac = zip_low(a.folded(), c.folded()) + zip_high(a.folded(), c.folded());
    const auto bd = zip_low(b.folded(), d.folded()) + zip_high(b.folded(), d.folded());
    hn::StoreU(zip_low(ac, bd) + zip_high(ac, bd), Four(), out + i);
  }
}

// These two pass a NaN through, which Highway's Min and Max do on some targets only.
FEEDLINE_VECTOR_INLINE V at_least(V x, float low) {
  return hn::IfThenElse(x < splat(low), splat(low), x);
}
FEEDLINE_VECTOR_INLINE V at_most(V x, float high) {
  return hn::IfThenElse(x > splat(high), splat(high), x);
}

template <typename Function>
HWY_INLINE void map_lines(Lines lines, Function function) {
  for (int64_t line = 0; line < lines.count; ++line) {
    float* values = lines.line(line);
    for (int64_t i = 0; i < lines.length(); i += kLanes) {
      store(function(load(values + i)), values + i);
    }
  }
}

struct Scaled {
  audio::Scale scale;

  HWY_INLINE V operator()(V x) const {
    return at_most(at_least(x * splat(scale.gain) + splat(scale.offset), -scale.limit),
                   scale.limit);
  }
};

// Computes the logarithm by hand, because Highway's Log fuses multiply-adds on some targets only,
// and so rounds differently.
struct Logged {
  audio::Logarithm log;

  HWY_INLINE V operator()(V x) const {
    constexpr int32_t kHalfRootTwo = 0x3F3504F3;
    x = at_least(x + splat(log.offset), log.floor);
    const auto exponent = hn::ShiftRight<23>(as<int32_t>(x) - splat(kHalfRootTwo));
    const V mantissa = as<float>(as<int32_t>(x) - hn::ShiftLeft<23>(exponent));
    // ln(m) = 2 artanh((m - 1) / (m + 1))
    const V z = (mantissa - splat(1.0F)) / (mantissa + splat(1.0F));
    const V square = z * z;
    V series = splat(2.0F / 7) * square + splat(2.0F / 5);
    series = (series * square + splat(2.0F / 3)) * square + splat(2.0F);
    const V whole = hn::ConvertTo(Tag<float>(), exponent) * splat(std::numbers::ln2_v<float>);
    const V result = (series * z + whole) * splat(log.factor);
    return hn::IfThenElse(x < splat(__builtin_inff()), result, x);
  }
};

struct Raised {
  float lowest;

  HWY_INLINE V operator()(V x) const { return at_least(x, lowest); }
};

void scale(const audio::Scale& scale, Lines lines) { map_lines(lines, Scaled{scale}); }

void logarithm(const audio::Logarithm& log, Lines lines) { map_lines(lines, Logged{log}); }

void limit_range(const audio::LimitRange& limit, Lines lines) {
  V largest = splat(-__builtin_inff());
  for (int64_t line = 0; line < lines.count; ++line) {
    float* values = lines.line(line);
    store(splat(-__builtin_inff()), values + lines.length());
    V in_line = splat(-__builtin_inff());
    for (int64_t i = 0; i < lines.length(); i += kLanes) {
      in_line = hn::Max(load(values + i), in_line);
    }
    largest = hn::Max(in_line, largest);
  }
  map_lines(lines, Raised{hn::GetLane(hn::MaxOfLanes(Tag<float>(), largest)) - limit.range});
}

SignalKernels kernels() { return {resample, scale, logarithm, limit_range}; }

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

SincTable::SincTable(const audio::Resample& filter)
    : resample(filter), weights(resample_weights(filter)) {
  for (int64_t at = 0; at < filter.to; ++at) {
    advances.push_back(static_cast<int32_t>(filter.first_tap(at + 1) - filter.first_tap(at)));
  }
}

HWY_EXPORT(kernels);
SignalKernels signal_kernels() { return HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace feedline::cpu
#endif
