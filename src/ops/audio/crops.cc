// The operators that crop or pad clips to a length.

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "ops/audio/audio_operator.h"

namespace feedline {
namespace {

constexpr double kMaxSeconds = 1e6;

class ToLength : public AudioOperator {
 public:
  explicit ToLength(const Args& args)
      : AudioOperator(args, Domain::kUnknown),
        length_(args.has("length") ? args.integer("length", 1, audio::kMaxValues) : 0),
        seconds_(args.has("seconds") ? args.number("seconds", 1e-6, kMaxSeconds) : 0),
        outside_(
            args.choice<audio::PadMode>("padding_mode", {{"constant", audio::PadMode::kConstant},
                                                         {"edge", audio::PadMode::kEdge},
                                                         {"reflect", audio::PadMode::kReflect},
                                                         {"wrap", audio::PadMode::kWrap}})),
        fill_(static_cast<float>(args.number("fill", -1e30, 1e30))) {
    if (args.has("length") == args.has("seconds")) {
      fail<ConfigError>("{}: give either length, in frames, or seconds=", name());
    }
  }

  Requirement requirement() const override { return Requirement::kFilters; }

 protected:
  int64_t wanted_length(const Clip& clip) const {
    if (length_ != 0) return length_;
    if (clip.lazy.signal.domain == Domain::kSpectrogram) {
      fail<ConfigError>("{}: \"{}\" is a spectrogram; give its length in frames, not seconds",
                        name(), clip.name);
    }
    return std::max<int64_t>(std::llround(seconds_ * known_rate(clip, "give length=")), 1);
  }

  /// Appends the slice. `always` says whether every clip ends up with the wanted length.
  void take(const Clip& clip, int64_t start, int64_t length, bool always) const {
    if (start != 0 || length != clip.length()) {
      clip.chain.append(audio::Slice{{start, start + length}, outside_, fill_});
    }
    LazyField& lazy = clip.lazy;
    lazy.fixed_size = (always || lazy.fixed_size) && (length_ != 0 || lazy.signal.fixed_rate);
  }

 private:
  int64_t length_;
  double seconds_;
  audio::PadMode outside_;
  float fill_;
};

class Crop : public ToLength {
 public:
  explicit Crop(const Args& args) : ToLength(args), pads_(args.boolean("pad_if_needed")) {}

  bool crops_audio() const override { return true; }

 protected:
  /// Returns where the crop starts. `excess` is the clip's length minus the crop's, and may be
  /// negative.
  virtual int64_t start(int64_t excess, Random& random) const = 0;

 private:
  bool moves_time() const override { return true; }

  void change_all(const Clips& clips, Context& context) const final {
    require_one_length(clips);
    AudioOperator::change_all(clips, context);
  }

  void change(const Clip& clip, Random& random) const final {
    const int64_t length =
        pads_ ? wanted_length(clip) : std::min(wanted_length(clip), clip.length());
    take(clip, start(clip.length() - length, random), length, pads_);
  }

  bool pads_;
};

class RandomCropAudio final : public Crop {
 public:
  using Crop::Crop;

 private:
  int64_t start(int64_t excess, Random& random) const override {
    return excess > 0 ? random.below(excess + 1) : 0;
  }
};

class CenterCropAudio final : public Crop {
 public:
  using Crop::Crop;

  bool is_deterministic() const override { return true; }

 private:
  int64_t start(int64_t excess, Random& /*random*/) const override { return excess / 2; }
};

class PadAudio final : public ToLength {
 public:
  explicit PadAudio(const Args& args) : ToLength(args), truncates_(args.boolean("truncate")) {}

  bool is_deterministic() const override { return true; }

 private:
  void change(const Clip& clip, Random& /*random*/) const override {
    take(clip, 0, std::max(wanted_length(clip), truncates_ ? 0 : clip.length()), truncates_);
  }

  bool truncates_;
};

std::vector<Parameter> parameters(Parameter own) {
  return {{"length", "int | None", Value(),
           "The length in frames: a waveform's samples, or a spectrogram's time steps."},
          {"seconds", "float | None", Value(),
           "The length in seconds, instead of `length`. Only for a waveform.", true},
          std::move(own),
          {"padding_mode", "str", "constant",
           R"(How to pad, as in `numpy.pad`: "constant", "edge", "reflect", or "wrap", )"
           "which repeats the clip.",
           true},
          {"fill", "float", 0.0, "The value for constant padding.", true},
          field_parameter()};
}

Parameter pad_parameter() {
  return {"pad_if_needed", "bool", true,
          "Whether to pad a shorter clip. If not, lengths vary, so a batch holds a list of clips.",
          true};
}

const Registration kRandomCrop({
    .name = "RandomCropAudio",
    .doc = "Crops a waveform or a spectrogram in time, at a uniformly random position. A shorter "
           "clip is padded at its end.",
    .oracle = "slicing and `numpy.pad`, exactly.",
    .parameters = parameters(pad_parameter()),
    .create = create<RandomCropAudio>,
});

const Registration kCenterCrop({
    .name = "CenterCropAudio",
    .doc = "Crops the middle of a waveform or a spectrogram, in time. A shorter clip is padded at "
           "both ends. If the difference in length is odd, the extra frame is cut from the end, or "
           "added there.",
    .oracle = "slicing and `numpy.pad`, exactly.",
    .parameters = parameters(pad_parameter()),
    .create = create<CenterCropAudio>,
});

const Registration kPad({
    .name = "PadAudio",
    .doc = "Pads a shorter clip at its end. To pad only to the longest in a batch, use `PadBatch`.",
    .oracle = "`numpy.pad`, exactly.",
    .parameters = parameters({"truncate", "bool", false,
                              "Whether to cut the end off a longer clip, so that all clips have "
                              "one length and a batch stacks them.",
                              true}),
    .create = create<PadAudio>,
});

}  // namespace
}  // namespace feedline
