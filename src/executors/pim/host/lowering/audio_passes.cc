#include "executors/pim/host/lowering/audio_passes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/portable_math.h"

namespace feedline::pim {
namespace {

static_assert(static_cast<int>(audio::PadMode::kEdge) == FL_OUTSIDE_EDGE &&
              static_cast<int>(audio::PadMode::kReflect) == FL_OUTSIDE_REFLECT &&
              static_cast<int>(audio::PadMode::kWrap) == FL_OUTSIDE_WRAP);

int16_t to_int16(double value) { return static_cast<int16_t>(std::lround(value)); }

int64_t outputs_of(const FlClip& clip) {
  return int64_t{clip.lines} * (clip.out.end - clip.out.begin);
}

/// Returns the largest factor by which the weights can be scaled so that each fits 16 bits and
/// their magnitudes add up to at most `total`, even if all are rounded up.
double gain_for(std::span<const float> weights, double total) {
  double largest = 1e-30;
  double sum = 1e-30;
  for (const float weight : weights) {
    largest = std::max<double>(largest, std::abs(weight));
    sum += std::abs(weight);
  }
  return std::min(INT16_MAX / largest, (total - static_cast<double>(weights.size())) / sum);
}

template <typename T>
void append_table(Pass& pass, const std::vector<T>& table) {
  append_bytes(pass.parameters, table.data(), table.size() * sizeof(T));
}

/// Factors `count` into the FFT's radices, or returns none if it has a prime factor over 5. The
/// costliest radix comes first, since the first stage needs no twiddle factors.
std::vector<uint8_t> radices_of(int64_t count) {
  std::vector<uint8_t> radices;
  for (const int radix : {5, 4, 3, 2}) {
    for (; count > 1 && count % radix == 0; count /= radix) radices.push_back(radix);
  }
  return count == 1 ? radices : std::vector<uint8_t>();
}

/// Returns where the FFT wants input `index`. Its last stage joins the transforms of every radix-th
/// value, and those transforms lie one after another.
uint16_t digit_reversed(int64_t index, int64_t count, std::span<const uint8_t> radices) {
  int64_t position = 0;
  for (size_t i = radices.size(); i-- > 0; index /= radices[i]) {
    count /= radices[i];
    position += index % radices[i] * count;
  }
  return static_cast<uint16_t>(position);
}

struct RateWeights {
  audio::Resample resample;
  std::vector<int16_t> weights;
  double gain;
};

/// Returns the quantized weights. They are slow to compute, so each thread caches the last ones.
const RateWeights& weights_for(const audio::Resample& resample) {
  thread_local std::optional<RateWeights> last;
  if (last && last->resample == resample) return *last;
  const std::vector<float> exact = resample_weights(resample);
  RateWeights made{resample, {}, HUGE_VAL};
  for (int64_t phase = 0; phase < resample.to; ++phase) {
    const auto weights = std::span(exact).subspan(phase * resample.taps(), resample.taps());
    made.gain = std::min(made.gain, gain_for(weights, 1 << 16));
  }
  for (const float weight : exact) made.weights.push_back(to_int16(weight * made.gain));
  return last.emplace(std::move(made));
}

/// Appends the tables of the input order, the window and the roots of unity. Returns the factor by
/// which the quantized window scales the samples.
double append_frame_tables(Pass& pass, const audio::Spectrum& spectrum,
                           std::span<const uint8_t> radices) {
  const int64_t size = spectrum.size();
  const double gain = gain_for(*spectrum.window, HUGE_VAL);
  std::vector<uint16_t> order(size / 2);
  std::vector<int16_t> window(size);
  std::vector<FlComplex> roots(size);
  for (int64_t i = 0; i < size; ++i) {
    order[i / 2] = digit_reversed(i / 2, size / 2, radices);
    window[int64_t{order[i / 2]} * 2 + i % 2] = to_int16((*spectrum.window)[i] * gain);
    const auto sine = [](double half_turns) {
      return to_int16(std::clamp(portable::sin_pi(half_turns) * 32768, -32767.0, 32767.0));
    };
    const double angle = -2.0 * static_cast<double>(i) / static_cast<double>(size);
    roots[i] = {sine(angle + 0.5), sine(angle)};
  }
  append_table(pass, order);
  append_table(pass, window);
  append_table(pass, roots);
  return gain / 32768;
}

int64_t weight_count(const audio::Project& project) {
  int64_t count = 0;
  for (const audio::Band& band : *project.bands) count += std::ssize(band.weights);
  return count;
}

Units append_bands(Pass& pass, const audio::Project& project, double unit) {
  Units units;
  std::vector<FlBand> bands;
  std::vector<int16_t> weights;
  for (const audio::Band& band : *project.bands) {
    const double gain = gain_for(band.weights, 1 << 17);
    units.push_back(unit / gain);
    bands.push_back(
        {static_cast<uint16_t>(band.first), static_cast<uint16_t>(band.weights.size())});
    for (const float weight : band.weights) weights.push_back(to_int16(weight * gain));
  }
  append_table(pass, bands);
  append_table(pass, weights);
  return units;
}

}  // namespace

bool fits(const audio::Slice& slice) {
  return (slice.outside != audio::PadMode::kConstant || slice.fill == 0) &&
         std::max(std::abs(slice.time.begin), std::abs(slice.time.end)) < 1 << 29;
}

bool fits(const audio::Resample& resample) {
  return resample.taps() <= FL_MAX_RATE_TAPS && resample.from <= 64 * resample.to &&
         resample.to * resample.taps() <= FL_MAX_RATE_WEIGHTS;
}

bool fits(const audio::Spectrum& spectrum) {
  return (spectrum.power == 1 || spectrum.power == 2) && spectrum.size() <= FL_MAX_FRAME &&
         spectrum.size() % 2 == 0 && !radices_of(spectrum.size() / 2).empty() &&
         spectrum.hop < 1 << 29;
}

bool fits(const audio::Project& project) {
  const auto only_adds = [](const audio::Band& band) {
    return std::ranges::all_of(band.weights, [](float weight) { return weight >= 0; });
  };
  return project.bands->size() <= FL_MAX_BANDS && weight_count(project) <= FL_MAX_BAND_WEIGHTS &&
         std::ranges::all_of(*project.bands, only_adds);
}

Pass slice_pass(const audio::Slice& slice, const FlClip& clip, int64_t length) {
  const FlSlice parameters{clip, static_cast<int32_t>(length),
                           static_cast<int32_t>(slice.time.begin),
                           static_cast<uint32_t>(slice.outside)};
  return {.program = "audio_slice",
          .parameters = to_parameters(parameters),
          .output_bytes = clip.lines * line_pitch(clip.out),
          .predicted_cycles = 4 * outputs_of(clip)};
}

Pass resample_pass(const audio::Resample& resample, const FlClip& clip, Units& units) {
  const RateWeights& table = weights_for(resample);
  const int64_t taps = resample.taps();
  const int64_t chunk = (FL_RATE_INPUTS - taps - 1) * resample.to / resample.from / 4 * 4;
  const FlRates rates{clip,
                      static_cast<uint32_t>(resample.from),
                      static_cast<uint32_t>(resample.to),
                      static_cast<int32_t>(taps),
                      static_cast<int32_t>(resample.first_tap(clip.out.begin)),
                      static_cast<uint32_t>(clip.out.begin % resample.to),
                      static_cast<int32_t>(std::min<int64_t>(chunk, FL_RATE_OUTPUTS))};
  Pass pass{.program = "audio_resample",
            .parameters = to_parameters(rates),
            .output_bytes = clip.lines * line_pitch(clip.out),
            .predicted_cycles = (20 + 21 * taps / 2) * outputs_of(clip)};
  append_table(pass, table.weights);
  units[0] *= (1 << 16) / table.gain;
  return pass;
}

Pass spectrum_pass(const audio::Spectrum& spectrum, const audio::Project* project,
                   const FlClip& clip, Units& units) {
  const std::vector<uint8_t> radices = radices_of(spectrum.size() / 2);
  FlSpectrum parameters{
      .clip = clip,
      .size = static_cast<uint32_t>(spectrum.size()),
      .hop = static_cast<uint32_t>(spectrum.hop),
      .power = static_cast<uint32_t>(spectrum.power),
      .bands = static_cast<uint32_t>(project != nullptr ? project->bands->size() : 0),
      .band_weights = static_cast<uint32_t>(project != nullptr ? weight_count(*project) : 0)};
  std::ranges::copy(radices, parameters.radices);
  const int64_t rows = project != nullptr ? parameters.bands : spectrum.bins();
  const int64_t cycles = 70 + 28 * std::ssize(radices) + (spectrum.power == 1 ? 45 : 0);
  Pass pass{.program = "audio_spectrum",
            .parameters = to_parameters(parameters),
            .output_bytes = outputs_of(clip) * frame_pitch(rows),
            .predicted_cycles = outputs_of(clip) * spectrum.size() * cycles};
  double unit = units[0] / append_frame_tables(pass, spectrum, radices);
  if (spectrum.power == 2) unit *= unit;
  units = project != nullptr ? append_bands(pass, *project, unit) : Units(rows, unit);
  return pass;
}

}  // namespace feedline::pim
