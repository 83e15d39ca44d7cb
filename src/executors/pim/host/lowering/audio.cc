#include "executors/pim/host/lowering/audio.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "executors/pim/host/lowering/audio_passes.h"

namespace feedline::pim {
namespace {

/// The most values in each step's window. The whole result may have 4 times as many. With this
/// limit, all of them fit a DPU's memory together.
constexpr int64_t kMaxValues = 1 << 22;

template <typename Kind>
const Kind* kind_at(std::span<const audio::Step> steps, size_t i) {
  return i < steps.size() ? std::get_if<Kind>(&steps[i].primitive) : nullptr;
}

/// Returns how many of the first steps the DPUs run.
size_t count_steps(std::span<const audio::Step> steps) {
  const auto takes = [&](size_t i) { return can_lower(steps[i].primitive); };
  size_t count = 0;
  for (size_t i = 0; i < steps.size() && takes(i); ++i) {
    if (kind_at<audio::Project>(steps, i) != nullptr) break;
    if (kind_at<audio::Spectrum>(steps, i) != nullptr) {
      return kind_at<audio::Project>(steps, i + 1) != nullptr && takes(i + 1) ? i + 2 : i + 1;
    }
    // Trailing slices stay on the host: a crop only narrows the window, and padding would only add
    // bytes to send back.
    if (kind_at<audio::Resample>(steps, i) != nullptr) count = i + 1;
  }
  return count;
}

FlSpan span_of(audio::Interval times) {
  return {static_cast<int32_t>(times.begin), static_cast<int32_t>(times.end)};
}

/// Sets the task's input to the window, quantized to 16 bits. Returns the value of one quantization
/// step, or nothing if a sample is not finite.
std::optional<double> quantize(const audio::Chain& chain, audio::Interval window, Task& task) {
  const int64_t stride = line_pitch(span_of(window)) / 2;
  std::vector<float> values(chain.origin_extents().lines() * stride);
  chain.read_origin(window, values.data(), stride);
  // The magnitudes of floats sort as their bits do, with NaN the highest.
  int32_t highest = 0;
  for (const float value : values) {
    highest = std::max(highest, std::bit_cast<int32_t>(value) & INT32_MAX);
  }
  const float peak = std::max(std::bit_cast<float>(highest), 1e-30F);
  if (!std::isfinite(peak)) return std::nullopt;
  const float gain = INT16_MAX / peak;
  const auto samples = std::make_shared<std::vector<int16_t>>(values.size());
  std::ranges::transform(values, samples->begin(), [gain](float value) {
    return static_cast<int16_t>(value * gain + std::copysign(0.5F, value));
  });

  task.input_bytes = 2 * std::ssize(*samples);
  task.write_input = [samples](std::span<uint8_t> out) {
    std::memcpy(out.data(), samples->data(), 2 * samples->size());
  };
  return 1.0 / gain;
}

/// Describes the last pass's output, and converts it to floats.
struct Result {
  audio::Extents form;
  audio::Interval window;
  bool is_spectrum = false;
  Units units = {};

  /// Returns the output as floats. Values outside the window are 0, and no later step reads them.
  Array read(std::span<const uint8_t> output) const {
    Array values(DType::kFloat32, form.shape());
    if (window.length() < form.length) std::fill_n(values.data<float>(), values.size(), 0.0F);
    for (int64_t line = 0; line < form.lines(); ++line) {
      float* out = values.data<float>() + line * form.length + window.begin;
      if (is_spectrum) {
        const int64_t pitch = frame_pitch(form.rows);
        const int64_t row = line % form.rows;
        const int64_t first = line / form.rows * window.length() * pitch + 4 * row;
        read_line<float>(&output[first], pitch, units[row], out);
      } else {
        read_line<int16_t>(&output[line * line_pitch(span_of(window))], 2, units[0], out);
      }
    }
    return values;
  }

  template <typename Value>
  void read_line(const uint8_t* in, int64_t step, double unit, float* out) const {
    for (int64_t i = 0; i < window.length(); ++i) {
      Value value{};
      std::memcpy(&value, in + i * step, sizeof value);
      out[i] = static_cast<float>(value * unit);
    }
  }
};

void add_passes(std::span<const audio::Step> steps, std::span<const audio::Interval> windows,
                Result& result, Passes& passes) {
  for (size_t i = 0; i < steps.size(); ++i) {
    const FlClip clip{static_cast<int32_t>(steps[i].input.lines()), span_of(windows[i]),
                      span_of(windows[i + 1])};
    if (const auto* slice = kind_at<audio::Slice>(steps, i)) {
      const audio::Interval taken{slice->time.begin + windows[i + 1].begin,
                                  slice->time.begin + windows[i + 1].end};
      if (taken != windows[i]) passes.push_back(slice_pass(*slice, clip, steps[i].input.length));
    } else if (const auto* resample = kind_at<audio::Resample>(steps, i)) {
      passes.push_back(resample_pass(*resample, clip, result.units));
    } else if (const auto* spectrum = kind_at<audio::Spectrum>(steps, i)) {
      passes.push_back(
          spectrum_pass(*spectrum, kind_at<audio::Project>(steps, i + 1), clip, result.units));
      result.is_spectrum = true;
    }
  }
}

}  // namespace

std::optional<Task> lower(const audio::Chain& chain, std::function<void(audio::Chain)> done) {
  const size_t count = count_steps(chain.steps());
  if (count == 0) return std::nullopt;
  const auto steps = std::span(chain.steps()).first(count);
  const auto later = std::span(chain.steps()).subspan(count);
  const std::vector<audio::Interval> windows = chain.windows();
  Result result{output_extents(steps.back().primitive, steps.back().input), windows[count]};
  if (result.form.length > 4 * kMaxValues / result.form.lines()) return std::nullopt;
  for (size_t i = 0; i <= count; ++i) {
    const audio::Extents& form = i < count ? steps[i].input : result.form;
    // A spectrum's bins never reach MRAM if they are summed.
    if (kind_at<audio::Project>(steps, i) != nullptr) continue;
    if (form.length >= 1 << 29 || windows[i].length() > kMaxValues / form.lines()) {
      return std::nullopt;
    }
  }

  Task task;
  const auto unit = quantize(chain, windows[0], task);
  if (!unit) return std::nullopt;
  result.units = {*unit};
  add_passes(steps, windows, result, task.passes);
  task.read_output = [result = std::move(result), later = std::vector(later.begin(), later.end()),
                      done = std::move(done)](std::span<const uint8_t> output) {
    audio::Chain rest(result.read(output));
    for (const audio::Step& step : later) rest.append(step.primitive);
    done(std::move(rest));
  };
  return task;
}

bool can_lower(const audio::Primitive& primitive) {
  return std::visit(
      [](const auto& kind) {
        if constexpr (requires { fits(kind); }) {
          return fits(kind);
        } else {
          return false;
        }
      },
      primitive);
}

}  // namespace feedline::pim
