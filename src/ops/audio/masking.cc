// SpecAugment's masks (Park et al., 2019).

#include <algorithm>

#include "ops/audio/audio_operator.h"

namespace feedline {
namespace {

constexpr int64_t kMaxMasks = 1000;

class Masking : public AudioOperator {
 protected:
  /// The masks along one axis.
  struct Masks {
    int64_t count = 0;
    int64_t widest = 0;
  };

  explicit Masking(const Args& args)
      : AudioOperator(args, Domain::kSpectrogram),
        for_each_plane_(args.boolean("iid_masks")),
        largest_fraction_(args.values().find("p") != nullptr ? args.number("p", 0, 1) : 1) {}

  static int64_t read_width(const Args& args, std::string_view name) {
    return args.integer(name, 0, audio::kMaxValues);
  }
  static float read_fill(const Args& args) {
    return static_cast<float>(args.number("mask_value", -1e30, 1e30));
  }

  Masks in_time_;
  Masks in_frequency_;
  std::optional<float> fill_;

 private:
  // torchaudio draws the width and the start as real numbers, so a mask wider than the axis may
  // start before it.
  audio::Interval draw(int64_t widest, int64_t extent, Random& random) const {
    if (largest_fraction_ < 1) {
      widest =
          std::min(widest, static_cast<int64_t>(static_cast<double>(extent) * largest_fraction_));
    }
    const double width = random.uniform() * static_cast<double>(widest);
    const auto start =
        static_cast<int64_t>(random.uniform() * (static_cast<double>(extent) - width));
    return {std::clamp<int64_t>(start, 0, extent),
            std::clamp<int64_t>(start + static_cast<int64_t>(width), 0, extent)};
  }

  void change(const Clip& clip, Random& random) const final {
    const audio::Extents& extents = clip.chain.extents();
    audio::Mask mask{.fill = fill_};
    for (int64_t i = 0; i < (for_each_plane_ ? extents.planes : 1); ++i) {
      const int64_t plane = for_each_plane_ ? i : audio::Mask::kAllPlanes;
      for (int64_t n = 0; n < in_time_.count; ++n) {
        mask.parts.push_back(
            {plane, {0, extents.rows}, draw(in_time_.widest, extents.length, random)});
      }
      for (int64_t n = 0; n < in_frequency_.count; ++n) {
        mask.parts.push_back(
            {plane, draw(in_frequency_.widest, extents.rows, random), {0, extents.length}});
      }
    }
    clip.chain.append(std::move(mask));
  }

  bool for_each_plane_;
  double largest_fraction_;
};

class TimeMasking final : public Masking {
 public:
  explicit TimeMasking(const Args& args) : Masking(args) {
    in_time_ = {1, read_width(args, "time_mask_param")};
    fill_ = read_fill(args);
  }
};

class FrequencyMasking final : public Masking {
 public:
  explicit FrequencyMasking(const Args& args) : Masking(args) {
    in_frequency_ = {1, read_width(args, "freq_mask_param")};
    fill_ = read_fill(args);
  }
};

class SpecAugment final : public Masking {
 public:
  explicit SpecAugment(const Args& args) : Masking(args) {
    in_time_ = {args.integer("n_time_masks", 0, kMaxMasks), read_width(args, "time_mask_param")};
    in_frequency_ = {args.integer("n_freq_masks", 0, kMaxMasks),
                     read_width(args, "freq_mask_param")};
    if (args.boolean("zero_masking")) fill_ = 0;
  }
};

const Parameter kTimeWidth{
    "time_mask_param", "int", kRequired,
    "The limit for a mask's number of frames, which is drawn uniformly and is less than this."};
const Parameter kFrequencyWidth{
    "freq_mask_param", "int", kRequired,
    "The limit for a mask's number of bands, which is drawn uniformly and is less than this."};
const Parameter kLargestFraction{"p", "float", 1.0,
                                 "The largest fraction of the axis that a mask may cover."};
const Parameter kFill{"mask_value", "float", 0.0, "The value that masked entries get.", true};

Parameter independence(bool by_default) {
  return {"iid_masks", "bool", by_default,
          "Whether each channel draws its own masks. Each sample always does."};
}

const Registration kTimeMasking({
    .name = "TimeMasking",
    .doc = "Masks a random range of a spectrogram's frames.",
    .oracle = "torchaudio's distribution.",
    .parameters = {kTimeWidth, independence(false), kLargestFraction, kFill, field_parameter()},
    .create = create<TimeMasking>,
});

const Registration kFrequencyMasking({
    .name = "FrequencyMasking",
    .doc = "Masks a random range of a spectrogram's frequency bands.",
    .oracle = "torchaudio's distribution.",
    .parameters = {kFrequencyWidth, independence(false), kFill, field_parameter()},
    .create = create<FrequencyMasking>,
});

const Registration kSpecAugment({
    .name = "SpecAugment",
    .doc = "Applies several masks in time and in frequency. It does not warp time.",
    .oracle = "torchaudio's distribution.",
    .parameters = {{"n_time_masks", "int", kRequired, "The number of time masks."},
                   kTimeWidth,
                   {"n_freq_masks", "int", kRequired, "The number of frequency masks."},
                   kFrequencyWidth,
                   independence(true),
                   kLargestFraction,
                   {"zero_masking", "bool", false,
                    "Whether masked entries get 0. Otherwise they get the clip's mean."},
                   field_parameter()},
    .create = create<SpecAugment>,
});

}  // namespace
}  // namespace feedline
