#include "backends/cpu/audio/in_place.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/audio/signal_kernels.h"
#include "plan/arithmetic.h"

namespace feedline::cpu {
namespace {

float mean_of(Lines lines) {
  double sum = 0;
  for (int64_t line = 0; line < lines.count; ++line) {
    sum += std::accumulate(lines.line(line), lines.line(line) + lines.length(), 0.0);
  }
  return static_cast<float>(sum / static_cast<double>(lines.count * lines.length()));
}

}  // namespace

void apply_in_place(const audio::Scale& scale, const audio::Extents& /*extents*/, Lines lines) {
  signal_kernels().scale(scale, lines);
}

void apply_in_place(const audio::Emphasis& emphasis, const audio::Extents& /*extents*/,
                    Lines lines) {
  const float coefficient = emphasis.coefficient;
  for (int64_t line = 0; line < lines.count; ++line) {
    float* values = lines.line(line);
    for (int64_t i = lines.length() - 1; i > 0; --i) values[i] -= coefficient * values[i - 1];
  }
}

void apply_in_place(const audio::Noise& noise, const audio::Extents& extents, Lines lines) {
  std::vector<float> added(extents.length);
  for (int64_t line = 0; line < lines.count; ++line) {
    float* values = lines.line(line);
    double signal_energy = 0;
    double noise_energy = 0;
    for (int64_t i = 0; i < extents.length; ++i) {
      added[i] = noise_value(noise.key, line * extents.length + i);
      signal_energy += double{values[i]} * values[i];
      noise_energy += double{added[i]} * added[i];
    }
    if (noise_energy == 0) continue;
    const auto gain =
        static_cast<float>(std::sqrt(noise.energy_ratio * signal_energy / noise_energy));
    for (int64_t i = 0; i < extents.length; ++i) values[i] += gain * added[i];
  }
}

void apply_in_place(const audio::Logarithm& logarithm, const audio::Extents& /*extents*/,
                    Lines lines) {
  signal_kernels().logarithm(logarithm, lines);
}

void apply_in_place(const audio::LimitRange& limit, const audio::Extents& /*extents*/,
                    Lines lines) {
  signal_kernels().limit_range(limit, lines);
}

void apply_in_place(const audio::Mask& mask, const audio::Extents& extents, Lines lines) {
  const float fill = mask.fill ? *mask.fill : mean_of(lines);
  for (const auto& [only_plane, rows, time] : mask.parts) {
    const int64_t begin = std::max(time.begin, lines.time.begin);
    const int64_t count = std::min(time.end, lines.time.end) - begin;
    for (int64_t plane = 0; count > 0 && plane < extents.planes; ++plane) {
      if (only_plane != audio::Mask::kAllPlanes && only_plane != plane) continue;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        std::fill_n(lines.line(plane * extents.rows + row) + (begin - lines.time.begin), count,
                    fill);
      }
    }
  }
}

}  // namespace feedline::cpu
