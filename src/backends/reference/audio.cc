// The audio primitives, on whole clips, and in double precision.

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "backends/reference/reference.h"
#include "plan/arithmetic.h"
#include "plan/audio/chain.h"

namespace feedline::reference {
namespace {

struct Clip {
  explicit Clip(const audio::Extents& shape)
      : extents(shape), values(extents.lines() * extents.length) {}

  /// Returns a value of the clip, or 0 outside it.
  double at(int64_t line, int64_t time) const {
    return time >= 0 && time < extents.length ? values[line * extents.length + time] : 0;
  }

  template <typename Function>
  void set_each(Function value_at) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = static_cast<float>(value_at(i / extents.length, i % extents.length));
    }
  }

  audio::Extents extents;
  std::vector<float> values;
};

void compute(const audio::Slice& slice, const Clip& in, Clip& out) {
  out.set_each([&](int64_t line, int64_t time) {
    const int64_t source = slice.source(time, in.extents.length);
    return source < 0 ? slice.fill : in.at(line, source);
  });
}

void compute(const audio::Resample& resample, const Clip& in, Clip& out) {
  const std::vector<float> weights = resample_weights(resample);
  const int64_t taps = resample.taps();
  out.set_each([&](int64_t line, int64_t time) {
    const int64_t first = resample.first_tap(time);
    double sum = 0;
    for (int64_t i = 0; i < taps; ++i) {
      sum += weights[time % resample.to * taps + i] * in.at(line, first + i);
    }
    return sum;
  });
}

void compute(const audio::Scale& scale, const Clip& in, Clip& out) {
  out.set_each([&](int64_t line, int64_t time) {
    return std::clamp<double>(in.at(line, time) * scale.gain + scale.offset, -scale.limit,
                              scale.limit);
  });
}

void compute(const audio::Emphasis& emphasis, const Clip& in, Clip& out) {
  out.set_each([&](int64_t line, int64_t time) {
    return in.at(line, time) - emphasis.coefficient * in.at(line, time - 1);
  });
}

void compute(const audio::Noise& noise, const Clip& in, Clip& out) {
  const auto noise_at = [&](int64_t line, int64_t time) -> double {
    return noise_value(noise.key, line * in.extents.length + time);
  };
  std::vector<double> gains;
  for (int64_t line = 0; line < in.extents.lines(); ++line) {
    double signal_energy = 0;
    double noise_energy = 0;
    for (int64_t time = 0; time < in.extents.length; ++time) {
      signal_energy += in.at(line, time) * in.at(line, time);
      noise_energy += noise_at(line, time) * noise_at(line, time);
    }
    gains.push_back(noise_energy > 0 ? std::sqrt(noise.energy_ratio * signal_energy / noise_energy)
                                     : 0);
  }
  out.set_each([&](int64_t line, int64_t time) {
    return in.at(line, time) + gains[line] * noise_at(line, time);
  });
}

void compute(const audio::Spectrum& spectrum, const Clip& in, Clip& out) {
  const int64_t size = spectrum.size();
  std::vector<std::complex<double>> turns(size);
  for (int64_t i = 0; i < size; ++i) {
    turns[i] =
        std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(size));
  }
  out.set_each([&](int64_t line, int64_t frame) {
    const int64_t bin = line % spectrum.bins();
    std::complex<double> sum;
    for (int64_t i = 0; i < size; ++i) {
      sum += turns[i * bin % size] *
             ((*spectrum.window)[i] * in.at(line / spectrum.bins(), frame * spectrum.hop + i));
    }
    return std::pow(std::abs(sum), spectrum.power);
  });
}

void compute(const audio::Project& project, const Clip& in, Clip& out) {
  out.set_each([&](int64_t line, int64_t time) {
    const audio::Band& band = (*project.bands)[line % out.extents.rows];
    int64_t source = line / out.extents.rows * in.extents.rows + band.first;
    double sum = 0;
    for (const float weight : band.weights) sum += weight * in.at(source++, time);
    return sum;
  });
}

void compute(const audio::Logarithm& log, const Clip& in, Clip& out) {
  out.set_each([&](int64_t line, int64_t time) {
    return log.factor * std::log(std::max<double>(in.at(line, time) + log.offset, log.floor));
  });
}

void compute(const audio::LimitRange& limit, const Clip& in, Clip& out) {
  const double lowest = std::ranges::max(in.values) - limit.range;
  out.set_each([&](int64_t line, int64_t time) { return std::max(in.at(line, time), lowest); });
}

void compute(const audio::Mask& mask, const Clip& in, Clip& out) {
  const double fill = mask.fill ? *mask.fill
                                : std::accumulate(in.values.begin(), in.values.end(), 0.0) /
                                      static_cast<double>(in.values.size());
  out.set_each([&](int64_t line, int64_t time) {
    const auto covers = [&](const audio::Mask::Part& part) {
      return (part.plane == audio::Mask::kAllPlanes || part.plane == line / in.extents.rows) &&
             part.rows.contains(line % in.extents.rows) && part.time.contains(time);
    };
    return std::ranges::any_of(mask.parts, covers) ? fill : in.at(line, time);
  });
}

}  // namespace

void ReferenceBackend::run(const audio::Chain& chain, const Array& out) {
  Clip clip(chain.origin_extents());
  chain.read_origin({0, clip.extents.length}, clip.values.data(), clip.extents.length);
  for (const audio::Step& step : chain.steps()) {
    Clip next(output_extents(step.primitive, step.input));
    std::visit([&](const auto& primitive) { compute(primitive, clip, next); }, step.primitive);
    clip = std::move(next);
  }
  std::ranges::copy(clip.values, out.data<float>());
}

}  // namespace feedline::reference
