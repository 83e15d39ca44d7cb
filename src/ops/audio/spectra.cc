#include "ops/audio/spectra.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/portable_math.h"

namespace feedline {
namespace {

constexpr int64_t kMaxFrame = 1 << 16;
constexpr int64_t kMaxBands = 1 << 12;

double cos_pi(double x) { return portable::sin_pi(x + 0.5); }

// A window function. Its argument is the position in the window, from 0 to 1.
using WindowShape = double (*)(double);

WindowShape read_window_shape(const Args& args) {
  return args.choice<WindowShape>(
      "window_fn",
      {{"hann", [](double at) { return 0.5 - 0.5 * cos_pi(2 * at); }},
       {"hamming", [](double at) { return 0.54 - 0.46 * cos_pi(2 * at); }},
       {"blackman", [](double at) { return 0.42 - 0.5 * cos_pi(2 * at) + 0.08 * cos_pi(4 * at); }},
       {"bartlett", [](double at) { return 1 - std::abs(2 * at - 1); }},
       {"ones", [](double) { return 1.0; }}});
}

bool is_periodic(const Args& args) {
  if (!args.has("wkwargs")) return true;
  if (!args["wkwargs"].is_dict()) args.reject("wkwargs", R"(None, or {"periodic": False})");
  const Args options(args.owner() + " wkwargs", args["wkwargs"]);
  options.allow({"periodic"});
  return !options.has("periodic") || options.boolean("periodic");
}

std::vector<float> make_window(const Args& args, int64_t frame, int64_t length) {
  const WindowShape shape = read_window_shape(args);
  const auto period = static_cast<double>(is_periodic(args) ? length : length - 1);
  std::vector<double> values(length, 1);
  double energy = 0;
  for (int64_t i = 0; i < length; ++i) {
    if (length > 1) values[i] = shape(static_cast<double>(i) / period);
    energy += values[i] * values[i];
  }
  if (energy < 1e-20) args.reject("win_length", "longer, for this window");
  const double divisor =
      args["normalized"].is_bool()
          ? (args.boolean("normalized") ? energy : 1)
          : args.choice<double>("normalized", {{"window", energy}, {"frame_length", frame}});
  std::vector<float> window(frame);
  for (int64_t i = 0; i < length; ++i) {
    window[(frame - length) / 2 + i] = static_cast<float>(values[i] / std::sqrt(divisor));
  }
  return window;
}

// Slaney's scale is linear up to 1 kHz, which is 15 mel, and then takes 27 mel to 6.4 kHz.
struct MelScale {
  bool is_slaney;

  double to_mel(double hertz) const {
    if (!is_slaney) return portable::log(1 + hertz / 700);
    return hertz < 1000 ? hertz * 0.015
                        : 15 + 27 * portable::log(hertz / 1000) / portable::log(6.4);
  }
  double to_hertz(double mel) const {
    if (!is_slaney) return 700 * (portable::exp(mel) - 1);
    return mel < 15 ? mel / 0.015 : 1000 * portable::exp((mel - 15) / 27 * portable::log(6.4));
  }
};

audio::Project projection_of(std::vector<audio::Band> bands) {
  return {std::make_shared<const std::vector<audio::Band>>(std::move(bands))};
}

}  // namespace

ShortTimeTransform::ShortTimeTransform(const Args& args)
    : zeros_(args.integer("pad", 0, audio::kMaxValues)),
      centered_(args.boolean("center")),
      outside_(args.choice<audio::PadMode>("pad_mode", {{"reflect", audio::PadMode::kReflect},
                                                        {"constant", audio::PadMode::kConstant},
                                                        {"replicate", audio::PadMode::kEdge},
                                                        {"circular", audio::PadMode::kWrap}})) {
  const int64_t frame = args.integer("n_fft", 2, kMaxFrame);
  const int64_t length = args.has("win_length") ? args.integer("win_length", 1, frame) : frame;
  if (!args.has("power")) args.reject("power", "a number, since batches hold no complex values");
  if (args.has("onesided") && !args.boolean("onesided")) {
    args.reject("onesided", "True, since the other half is a mirror image");
  }
  spectrum_ = {std::make_shared<const std::vector<float>>(make_window(args, frame, length)),
               args.has("hop_length") ? args.integer("hop_length", 1, 1 << 24)
                                      : std::max<int64_t>(length / 2, 1),
               static_cast<float>(args.number("power", 0.01, 10))};
}

void ShortTimeTransform::append_to(audio::Chain& chain) const {
  const auto length = [&] { return chain.extents().length; };
  const int64_t half = spectrum_.size() / 2;
  if (zeros_ > 0) chain.append(audio::Slice{{-zeros_, length() + zeros_}});
  if (centered_) chain.append(audio::Slice{{-half, length() + half}, outside_});
  // A short clip is padded and not refused, because a random crop or speed must not decide whether
  // a sample is bad.
  if (length() < spectrum_.size()) chain.append(audio::Slice{{0, spectrum_.size()}});
  chain.append(spectrum_);
}

audio::Project mel_filters(const Args& args, int sample_rate, int64_t bins) {
  const int64_t count = args.integer("n_mels", 1, kMaxBands);
  const int nyquist = sample_rate / 2;
  const double low = args.number("f_min", 0, nyquist);
  const double high = args.has("f_max") ? args.number("f_max", 0, sample_rate) : nyquist;
  if (high < low + 1) args.reject("f_max", "above f_min");
  const MelScale scale{args.choice<bool>("mel_scale", {{"htk", false}, {"slaney", true}})};
  const bool by_area = args.has("norm") && args.choice<bool>("norm", {{"slaney", true}});

  const double step = (scale.to_mel(high) - scale.to_mel(low)) / static_cast<double>(count + 1);
  const auto edge = [&](int64_t i) {
    return scale.to_hertz(scale.to_mel(low) + step * static_cast<double>(i));
  };
  std::vector<audio::Band> bands(count);
  for (int64_t i = 0; i < count; ++i) {
    const double start = edge(i);
    const double peak = edge(i + 1);
    const double end = edge(i + 2);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double hertz = static_cast<double>(bin * nyquist) / static_cast<double>(bins - 1);
      if (hertz >= end) break;
      if (hertz <= start) continue;
      if (bands[i].weights.empty()) bands[i].first = bin;
      const double weight =
          std::min((hertz - start) / (peak - start), (end - hertz) / (end - peak));
      bands[i].weights.push_back(static_cast<float>(by_area ? weight * 2 / (end - start) : weight));
    }
  }
  return projection_of(std::move(bands));
}

audio::Project cosine_transform(int64_t inputs, int64_t outputs, bool orthonormal) {
  const auto size = static_cast<double>(inputs);
  std::vector<audio::Band> bands(outputs);
  for (int64_t k = 0; k < outputs; ++k) {
    const double factor = orthonormal ? std::sqrt((k == 0 ? 1 : 2) / size) : 2;
    for (int64_t n = 0; n < inputs; ++n) {
      const double angle = static_cast<double>((2 * n + 1) * k) / (2 * size);
      bands[k].weights.push_back(static_cast<float>(factor * cos_pi(angle)));
    }
  }
  return projection_of(std::move(bands));
}

audio::Logarithm decibels(double per_decade) {
  return {static_cast<float>(per_decade / std::numbers::ln10), 1e-10F};
}

}  // namespace feedline
