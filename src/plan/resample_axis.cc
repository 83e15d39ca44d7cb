#include "plan/resample_axis.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/portable_math.h"

namespace feedline {
namespace {

double radius(Filter filter) {
  if (filter == Filter::kLanczos) return 3;
  return filter == Filter::kBicubic ? 2 : 1;
}

double sinc(double x) { return x == 0 ? 1 : portable::sin_pi(x) / (std::numbers::pi * x); }

// On baseline x86-64, std::floor is a library call, which is slower.
int floor_to_int(double x) {
  const int truncated = static_cast<int>(x);
  return truncated - (x < truncated ? 1 : 0);
}

}  // namespace

ResampleAxis::ResampleAxis(const Resample& resample, int in_extent, Trim trim, int out_extent)
    : filter_(resample.filter),
      antialias_(resample.antialias),
      plain_bilinear_(filter_ == Filter::kBilinear && trim.before == 0 && trim.after == 0),
      in_extent_(in_extent),
      out_extent_(out_extent),
      start_(trim.before),
      step_((in_extent - trim.before - trim.after) / out_extent) {
  const double stretch = antialias_ ? std::max(step_, 1.0) : 1.0;
  inverse_stretch_ = 1 / stretch;
  support_ = radius(filter_) * stretch;
  if (filter_ != Filter::kNearest) return;
  // Pillow accumulates the position step by step, and its rounding errors decide ties.
  nearest_.resize(out_extent);
  double position = center(0);
  for (int& input : nearest_) {
    input = std::min(static_cast<int>(position), in_extent - 1);
    position += step_;
  }
}

Span ResampleAxis::reach(int at) const {
  return {floor_to_int(center(at) - support_ + 0.5), floor_to_int(center(at) + support_ + 0.5)};
}

Span ResampleAxis::taps(int at) const {
  if (plain_bilinear_) {
    const FlTriangle shape = triangle(at);
    return {fl_bilinear_begin(&shape), fl_bilinear_end(&shape, in_extent_)};
  }
  if (filter_ == Filter::kNearest) return {nearest_[at], nearest_[at] + 1};
  const Span span = reach(at);
  return {std::max(span.begin, 0), std::min(span.end, in_extent_)};
}

double ResampleAxis::kernel(double distance) const {
  const double x = std::abs(distance) * inverse_stretch_;
  if (filter_ == Filter::kBilinear) return std::max(1 - x, 0.0);
  if (filter_ == Filter::kLanczos) return x < 3 ? sinc(x) * sinc(x / 3) : 0;
  // PyTorch sharpens more when it does not antialias.
  const double a = antialias_ ? -0.5 : -0.75;
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

void ResampleAxis::weights(int at, std::span<double> out) const {
  if (filter_ == Filter::kNearest) {
    out[0] = 1;
    return;
  }
  const Span inside = taps(at);
  const double origin = center(at) - 0.5;
  double total = 0;
  for (int x = inside.begin; x < inside.end; ++x) {
    total += out[x - inside.begin] = kernel(x - origin);
  }
  if (!antialias_) {
    // Pillow drops the taps that fall outside, but PyTorch repeats the edge.
    const Span all = reach(at);
    for (int x = all.begin; x < all.end; ++x) {
      if (inside.contains(x)) continue;
      out[x < 0 ? 0 : inside.length() - 1] += kernel(x - origin);
      total += kernel(x - origin);
    }
  }
  const double scale = 1 / total;
  for (double& weight : out.first(inside.length())) weight *= scale;
}

void ResampleAxis::fixed_weights(int at, Span taps, std::span<double> scratch, int16_t* out) const {
  if (plain_bilinear_) {
    const FlTriangle shape = triangle(at);
    fl_bilinear_weights(&shape, taps.begin, taps.length(), out);
    return;
  }
  weights(at, scratch);
  double sum = 0;
  int previous_sum = 0;
  for (const double weight : scratch.first(taps.length())) {
    sum += weight;
    const int rounded_sum = floor_to_int(sum * (1 << kWeightBits) + 0.5);
    *out++ = static_cast<int16_t>(rounded_sum - previous_sum);
    previous_sum = rounded_sum;
  }
}

}  // namespace feedline
