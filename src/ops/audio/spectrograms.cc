#include <algorithm>
#include <limits>

#include "core/fail.h"
#include "ops/audio/audio_operator.h"
#include "ops/audio/spectra.h"

namespace feedline {
namespace {

class Spectrogram : public AudioOperator {
 public:
  explicit Spectrogram(const Args& args) : Spectrogram(args, args) {}

  Requirement requirement() const override { return Requirement::kFilters; }

  bool is_deterministic() const override { return true; }

 protected:
  Spectrogram(const Args& args, const Args& of_transform)
      : AudioOperator(args, Domain::kWaveform), transform_(of_transform) {}

  void add_mel_filters(const Args& args) {
    rate_ = read_sample_rate(arguments(), "sample_rate");
    after_.emplace_back(mel_filters(args, rate_, transform_.bins()));
  }

  std::vector<audio::Primitive> after_;

 private:
  void change(const Clip& clip, Random& /*random*/) const final {
    if (rate_ != 0) require_rate(clip, rate_, "sample_rate");
    transform_.append_to(clip.chain);
    for (const audio::Primitive& primitive : after_) clip.chain.append(primitive);
    clip.lazy.signal.domain = Domain::kSpectrogram;
  }

  ShortTimeTransform transform_;
  int rate_ = 0;
};

class MelSpectrogram final : public Spectrogram {
 public:
  explicit MelSpectrogram(const Args& args) : Spectrogram(args) { add_mel_filters(args); }
};

// Returns the named parameters, in that order, from those that the spectral operators have in
// common.
std::vector<Parameter> parameters(std::initializer_list<std::string_view> names) {
  static const std::vector<Parameter> kAll{
      {"sample_rate", "int", 16000, "The sample rate that every clip must have."},
      {"n_fft", "int", 400, "The size of a frame, which gives `n_fft // 2 + 1` frequency bins."},
      {"win_length", "int | None", Value(), "The window's length. By default `n_fft`."},
      {"hop_length", "int | None", Value(),
       "The distance between frames. By default, half of `win_length`."},
      {"f_min", "float", 0.0, "Where the lowest band starts, in Hz."},
      {"f_max", "float | None", Value(),
       "Where the highest band ends, in Hz. By default, half the sample rate."},
      {"pad", "int", 0, "How many zeros to add at each end first."},
      {"n_mels", "int", 128, "The number of mel bands."},
      {"n_stft", "int", 201, "The input's number of frequency bins."},
      {"window_fn", "object", "hann",
       R"("hann", "hamming", "blackman", "bartlett" or "ones", or PyTorch's function of that name.)"},
      {"power", "float", 2.0, "1 for magnitudes, 2 for powers."},
      {"normalized", "bool | str", false,
       R"(True or "window" divides by the window's norm, and "frame_length" by the root of `n_fft`.)"},
      {"wkwargs", "Mapping[str, bool] | None", Value(),
       R"(Pass `{"periodic": False}` for a symmetric window.)"},
      {"center", "bool", true,
       "Whether to pad both ends by half a frame, so that frame t is centred on `t * hop_length`."},
      {"pad_mode", "str", "reflect",
       R"(How `center` pads: "reflect", "constant", "replicate" or "circular".)"},
      {"onesided", "bool | None", true,
       "Only the one-sided transform is supported, so False is an error."},
      {"norm", "str | None", Value(),
       R"("slaney" scales all bands to the same area. None gives them the same )"
       "height."},
      {"mel_scale", "str", "htk", R"("htk", or "slaney" as in librosa.)"}};
  std::vector<Parameter> chosen;
  for (const std::string_view name : names) {
    chosen.push_back(*std::ranges::find(kAll, name, &Parameter::name));
  }
  chosen.push_back(field_parameter());
  return chosen;
}

std::vector<Parameter> mel_parameters() {
  return parameters({"sample_rate", "n_fft", "win_length", "hop_length", "f_min", "f_max", "pad",
                     "n_mels", "window_fn", "power", "normalized", "wkwargs", "center", "pad_mode",
                     "onesided", "norm", "mel_scale"});
}

Args read_mel_arguments(const Args& args) {
  if (args.has("melkwargs") && !args["melkwargs"].is_dict()) {
    args.reject("melkwargs", "a dict of MelSpectrogram's arguments, or None");
  }
  std::vector<Parameter> allowed = mel_parameters();
  allowed = {allowed.begin() + 1, allowed.end() - 1};  // The rate and the field are MFCC's own.
  return complete_arguments("MFCC melkwargs", allowed,
                            args.has("melkwargs") ? args["melkwargs"].as_dict() : Dict());
}

class Mfcc final : public Spectrogram {
 public:
  explicit Mfcc(const Args& args) : Mfcc(args, read_mel_arguments(args)) {}

  Requirement requirement() const override { return Requirement::kFloats; }

 private:
  Mfcc(const Args& args, const Args& mel) : Spectrogram(args, mel) {
    add_mel_filters(mel);
    args.integer("dct_type", 2, 2);
    if (args.boolean("log_mels")) {
      after_.emplace_back(audio::Logarithm{1, std::numeric_limits<float>::min(), 1e-6F});
    } else {
      after_.insert(after_.end(), {decibels(10), audio::LimitRange{80}});
    }
    const int64_t bands = mel.integer("n_mels", 1);
    const bool orthonormal = args.has("norm") && args.choice<bool>("norm", {{"ortho", true}});
    after_.emplace_back(cosine_transform(bands, args.integer("n_mfcc", 1, bands), orthonormal));
  }
};

class ToMelScale final : public AudioOperator {
 public:
  explicit ToMelScale(const Args& args)
      : AudioOperator(args, Domain::kSpectrogram),
        rate_(read_sample_rate(args, "sample_rate")),
        bins_(args.integer("n_stft", 2, 1 << 16)),
        filters_(mel_filters(args, rate_, bins_)) {}

  bool is_deterministic() const override { return true; }

 private:
  void change(const Clip& clip, Random& /*random*/) const override {
    require_rate(clip, rate_, "sample_rate");
    if (clip.chain.extents().rows != bins_) {
      fail<DataError>("MelScale: \"{}\" has {} bins, but n_stft is {}", clip.name,
                      clip.chain.extents().rows, bins_);
    }
    clip.chain.append(filters_);
  }

  int rate_;
  int64_t bins_;
  audio::Project filters_;
};

const Registration kSpectrogram({
    .name = "Spectrogram",
    .doc =
        "Turns a waveform into a spectrogram of shape (bins, frames), or (channels, bins, frames) "
        "if it has a channel axis. A clip that is shorter than one frame is padded to that length.",
    .oracle = "torchaudio, within 1e-5 of the peak power.",
    .parameters = parameters({"n_fft", "win_length", "hop_length", "pad", "window_fn", "power",
                              "normalized", "wkwargs", "center", "pad_mode", "onesided"}),
    .create = create<Spectrogram>,
});

const Registration kMelSpectrogram({
    .name = "MelSpectrogram",
    .doc = "Applies `Spectrogram` and then `MelScale`. The result has the shape (n_mels, frames).",
    .oracle = "torchaudio and librosa, within 1e-5 of the peak power. torchaudio is run in float64 "
              "for this, since its own filters have rounding errors of about that size.",
    .parameters = mel_parameters(),
    .create = create<MelSpectrogram>,
});

const Registration kMelScale({
    .name = "MelScale",
    .doc = "Sums a spectrogram's frequency bins into triangular mel bands. A band so narrow that "
           "it falls between two bins is 0.",
    .oracle = "torchaudio, with the tolerance of `MelSpectrogram`.",
    .parameters = parameters({"n_mels", "sample_rate", "f_min", "f_max", "n_stft", "norm",
                              "mel_scale"}),
    .create = create<ToMelScale>,
});

const Registration kMfcc({
    .name = "MFCC",
    .doc = "Turns a waveform into mel-frequency cepstral coefficients, of shape (n_mfcc, frames).",
    .oracle = "torchaudio, within 1e-4 of the largest coefficient.",
    .parameters = {{"sample_rate", "int", 16000, "The sample rate that every clip must have."},
                   {"n_mfcc", "int", 40, "How many coefficients to keep."},
                   {"dct_type", "int", 2, "The type of the cosine transform. Only 2 is supported."},
                   {"norm", "str | None", "ortho", R"("ortho" for an orthonormal transform.)"},
                   {"log_mels", "bool", false,
                    "Whether to take `ln(x + 1e-6)` of the mel bands. Otherwise they become "
                    "decibels, clamped to 80 below the largest."},
                   {"melkwargs", "Mapping[str, object] | None", Value(),
                    "Arguments for `MelSpectrogram`."},
                   field_parameter()},
    .create = create<Mfcc>,
});

}  // namespace
}  // namespace feedline
