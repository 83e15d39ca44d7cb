#include "plan/audio/primitives.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/portable_math.h"
#include "plan/primitives.h"

namespace feedline::audio {
namespace {

// Returns how many inputs the filter reaches to either side.
int64_t half_width(const Resample& resample) {
  return static_cast<int64_t>(std::ceil(resample.zero_crossings / resample.cutoff()));
}

double bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > sum * 1e-17; ++k) sum += term *= x * x / (4.0 * k * k);
  return sum;
}

// Returns the window's height at `at`, which runs from -1 to 1.
double window(const Resample& resample, double at) {
  if (resample.beta) {
    return bessel_i0(*resample.beta * std::sqrt(1 - at * at)) / bessel_i0(*resample.beta);
  }
  return (1 + portable::sin_pi(at + 0.5)) / 2;
}

Interval needed_by(const Slice& slice, int64_t length, Interval output) {
  const Interval covered{slice.time.begin + output.begin, slice.time.begin + output.end};
  const bool is_inside = covered.begin >= 0 && covered.end <= length;
  if (is_inside || slice.outside == PadMode::kConstant || slice.outside == PadMode::kEdge) {
    return covered;
  }
  if (slice.outside == PadMode::kWrap) return {0, length};
  return {std::min(covered.begin, 2 * length - 1 - covered.end),
          std::max(covered.end, 1 - covered.begin)};
}

}  // namespace

Shape Extents::shape() const {
  const std::array all{planes, rows, length};
  return {all.end() - axes, all.end()};
}

int64_t Slice::source(int64_t at, int64_t length) const {
  at += time.begin;
  if (at >= 0 && at < length) return at;
  if (outside == PadMode::kConstant) return -1;
  if (outside == PadMode::kEdge || length == 1) return at < 0 ? 0 : length - 1;
  const int64_t period = outside == PadMode::kWrap ? length : 2 * length - 2;
  const int64_t phase = (at % period + period) % period;
  return phase < length ? phase : period - phase;
}

double Resample::cutoff() const {
  return rolloff * static_cast<double>(std::min(from, to)) / static_cast<double>(from);
}

int64_t Resample::taps() const { return round_up<int64_t>(2 * half_width(*this), 8); }

int64_t Resample::first_tap(int64_t at) const { return at * from / to - half_width(*this) + 1; }

std::vector<float> resample_weights(const Resample& resample) {
  const double cutoff = resample.cutoff();
  const int64_t taps = resample.taps();
  std::vector<float> weights;
  weights.reserve(resample.to * taps);
  for (int64_t at = 0; at < resample.to; ++at) {
    const int64_t first = resample.first_tap(at);
    for (int64_t tap = first; tap < first + taps; ++tap) {
      const double crossings = cutoff *
                               static_cast<double>(tap * resample.to - at * resample.from) /
                               static_cast<double>(resample.to);
      const double position = crossings / resample.zero_crossings;
      const double sinc =
          crossings == 0 ? 1 : portable::sin_pi(crossings) / (std::numbers::pi * crossings);
      weights.push_back(std::abs(position) < 1
                            ? static_cast<float>(cutoff * sinc * window(resample, position))
                            : 0);
    }
  }
  return weights;
}

Extents output_extents(const Primitive& primitive, Extents input) {
  std::visit(Overloaded{[&](const Slice& slice) { input.length = slice.time.length(); },
                        [&](const Resample& rates) {
                          input.length = (input.length * rates.to + rates.from - 1) / rates.from;
                        },
                        [&](const Spectrum& spectrum) {
                          input = {input.axes + 1, input.rows, spectrum.bins(),
                                   1 + (input.length - spectrum.size()) / spectrum.hop};
                        },
                        [&](const Project& project) { input.rows = std::ssize(*project.bands); },
                        [](const auto&) {}},
             primitive);
  return input;
}

Interval needed(const Primitive& primitive, const Extents& input, Interval output) {
  const Interval all{0, input.length};
  const Interval reach = std::visit(
      Overloaded{[&](const Slice& slice) { return needed_by(slice, input.length, output); },
                 [&](const Resample& resample) {
                   return Interval{resample.first_tap(output.begin),
                                   resample.first_tap(output.end - 1) + resample.taps()};
                 },
                 [&](const Emphasis&) { return Interval{output.begin - 1, output.end}; },
                 [&](const Spectrum& spectrum) {
                   return Interval{output.begin * spectrum.hop,
                                   (output.end - 1) * spectrum.hop + spectrum.size()};
                 },
                 [&](const Noise&) { return all; }, [&](const LimitRange&) { return all; },
                 [&](const Mask& mask) { return mask.fill ? output : all; },
                 [&](const auto&) { return output; }},
      primitive);
  const int64_t begin = std::clamp<int64_t>(reach.begin, 0, input.length - 1);
  return {begin, std::clamp(reach.end, begin + 1, input.length)};
}

std::string_view primitive_name(const Primitive& primitive) {
  constexpr std::array<std::string_view, std::variant_size_v<Primitive>> kNames{
      "slice",    "resample", "scale",     "emphasis",    "noise",
      "spectrum", "project",  "logarithm", "limit range", "mask"};
  return kNames[primitive.index()];
}

}  // namespace feedline::audio
