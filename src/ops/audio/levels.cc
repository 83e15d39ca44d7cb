// The operators that change a clip's values, and leave its length alone.

#include <cmath>
#include <numbers>

#include "core/portable_math.h"
#include "ops/audio/audio_operator.h"
#include "ops/audio/spectra.h"
#include "ops/range.h"

namespace feedline {
namespace {

constexpr double kMaxDecibels = 300;

float amplitude_of(double decibels) {
  return static_cast<float>(portable::from_decibels(decibels / 2));
}

// An operator that appends the same primitives to every clip.
class ConstantChange : public AudioOperator {
 public:
  bool is_deterministic() const override { return true; }

 protected:
  using AudioOperator::AudioOperator;

  std::vector<audio::Primitive> primitives_;

 private:
  void change(const Clip& clip, Random& /*random*/) const final {
    for (const audio::Primitive& primitive : primitives_) clip.chain.append(primitive);
  }
};

class Vol final : public ConstantChange {
 public:
  explicit Vol(const Args& args) : ConstantChange(args, Domain::kWaveform) {
    const auto exponent =
        args.choice<double>("gain_type", {{"amplitude", 1}, {"power", 0.5}, {"db", 0}});
    const double gain = exponent == 0 ? args.number("gain", -kMaxDecibels, kMaxDecibels)
                                      : args.number("gain", 0, kMaxRangeEnd);
    const float factor = exponent == 0 ? amplitude_of(gain)
                                       : static_cast<float>(exponent == 1 ? gain : std::sqrt(gain));
    primitives_ = {audio::Scale{.gain = factor, .limit = 1}};
  }
};

class Preemphasis final : public ConstantChange {
 public:
  explicit Preemphasis(const Args& args) : ConstantChange(args, Domain::kWaveform) {
    primitives_ = {audio::Emphasis{static_cast<float>(args.number("coeff", -1, 1))}};
  }
};

class AmplitudeToDB final : public ConstantChange {
 public:
  explicit AmplitudeToDB(const Args& args) : ConstantChange(args, Domain::kUnknown) {
    primitives_ = {decibels(args.choice<double>("stype", {{"power", 10}, {"magnitude", 20}}))};
    if (!args.has("top_db")) return;
    primitives_.emplace_back(audio::LimitRange{static_cast<float>(args.number("top_db", 0, 1e6))});
  }
};

class NormalizeAudio final : public ConstantChange {
 public:
  explicit NormalizeAudio(const Args& args) : ConstantChange(args, Domain::kUnknown) {
    const double mean = args.number("mean", -1e15, 1e15);
    const double deviation = args.number("std", 1e-15, 1e15);
    primitives_ = {
        audio::Scale{static_cast<float>(1 / deviation), static_cast<float>(-mean / deviation)}};
  }
};

class RandomGain final : public AudioOperator {
 public:
  explicit RandomGain(const Args& args)
      : AudioOperator(args, Domain::kWaveform),
        decibels_(read_range_around(args, "db", 0, -kMaxDecibels, kMaxDecibels)) {}

 private:
  void change(const Clip& clip, Random& random) const override {
    clip.chain.append(audio::Scale{amplitude_of(decibels_.draw(random))});
  }

  Range decibels_;
};

class AddNoise final : public AudioOperator {
 public:
  explicit AddNoise(const Args& args) : AudioOperator(args, Domain::kWaveform) {
    if (args["snr"].is_number()) {
      decibels_.low = decibels_.high = args.number("snr", -kMaxDecibels, kMaxDecibels);
    } else {
      decibels_ = read_range(args, "snr", -kMaxDecibels, kMaxDecibels);
    }
  }

 private:
  void change(const Clip& clip, Random& random) const override {
    const double energy_ratio = portable::from_decibels(-decibels_.draw(random));
    clip.chain.append(audio::Noise{random.bits(), energy_ratio});
  }

  Range decibels_;
};

const Registration kVol({
    .name = "Vol",
    .doc = "Changes a waveform's volume, and clips it to the range from -1 to 1.",
    .oracle = "torchaudio, within rounding.",
    .parameters =
        {{"gain", "float", kRequired,
          "The gain: a ratio of amplitudes or of powers, or decibels, as `gain_type` says."},
         {"gain_type", "str", "amplitude", R"("amplitude", "power" or "db".)"},
         field_parameter()},
    .create = create<Vol>,
});

const Registration kRandomGain({
    .name = "RandomGain",
    .doc =
        "Changes a waveform's volume by a uniformly random number of decibels. It does not clip.",
    .oracle = "`torchaudio.functional.gain`, within rounding, for the same gain.",
    .parameters = {{"db", "float | Sequence[float]", 6.0,
                    "The range (low, high) of the gain in decibels, or one number x for (-x, x)."},
                   field_parameter()},
    .create = create<RandomGain>,
});

const Registration kAddNoise({
    .name = "AddNoise",
    .doc = "Adds white noise, which is close to Gaussian, to each channel of a waveform.",
    .oracle = "`torchaudio.functional.add_noise`, within rounding, for the same noise and ratio.",
    .parameters = {{"snr", "float | Sequence[float]", List{10.0, 30.0},
                    "The signal-to-noise ratio in decibels, or (low, high) for a uniform draw."},
                   field_parameter()},
    .create = create<AddNoise>,
});

const Registration kPreemphasis({
    .name = "Preemphasis",
    .doc = "Boosts a waveform's high frequencies: `y[i] = x[i] - coeff * x[i - 1]`.",
    .oracle = "torchaudio, within rounding.",
    .parameters = {{"coeff", "float", 0.97, "The coefficient of the previous value."},
                   field_parameter()},
    .create = create<Preemphasis>,
});

const Registration kAmplitudeToDB({
    .name = "AmplitudeToDB",
    .doc = "Converts a spectrogram to decibels. Values below 1e-10 are first raised to 1e-10.",
    .oracle = "torchaudio, within 1e-4 dB.",
    .parameters =
        {{"stype", "str", "power", R"(What the values are: "power" or "magnitude".)"},
         {"top_db", "float | None", Value(),
          "If given, values are clamped to at most this many decibels below the clip's largest."},
         field_parameter()},
    .create = create<AmplitudeToDB>,
});

const Registration kNormalize({
    .name = "NormalizeAudio",
    .doc = "Computes `(x - mean) / std` for a waveform or a spectrogram.",
    .oracle = "NumPy, within rounding.",
    .parameters = {{"mean", "float", kRequired, "The mean: one value for all bands."},
                   {"std", "float", kRequired, "The standard deviation: one value for all bands."},
                   field_parameter()},
    .create = create<NormalizeAudio>,
});

}  // namespace
}  // namespace feedline
