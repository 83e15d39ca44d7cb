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
        largest_share_(args.values().find("p") != nullptr ? args.number("p", 0, 1) : 1) {}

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
  // torchaudio draws both numbers as fractions, so a mask may start before the axis does.
  audio::Interval draw(int64_t widest, int64_t extent, Random& random) const {
    if (largest_share_ < 1) {
      widest = std::min(widest, static_cast<int64_t>(static_cast<double>(extent) * largest_share_));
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
  double largest_share_;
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

const Parameter kTimeWidth{"time_mask_param", "int", kRequired,
                           "A mask's number of frames is uniform, and less than this."};
const Parameter kFrequencyWidth{"freq_mask_param", "int", kRequired,
                                "A mask's number of bands is uniform, and less than this."};
const Parameter kShare{"p", "float", 1.0, "The largest share of the axis that a mask may cover."};
const Parameter kFill{"mask_value", "float", 0.0, "What to write.", true};

Parameter independence(bool by_default) {
  return {"iid_masks", "bool", by_default,
          "Whether each channel has masks of its own. Each sample always has."};
}

const Registration kTimeMasking({
    .name = "TimeMasking",
    .doc = "Overwrites a random stretch of a spectrogram's frames.",
    .oracle = "torchaudio's distribution.",
    .parameters = {kTimeWidth, independence(false), kShare, kFill, field_parameter()},
    .create = create<TimeMasking>,
});

const Registration kFrequencyMasking({
    .name = "FrequencyMasking",
    .doc = "Overwrites a random stretch of a spectrogram's bands.",
    .oracle = "torchaudio's distribution.",
    .parameters = {kFrequencyWidth, independence(false), kFill, field_parameter()},
    .create = create<FrequencyMasking>,
});

const Registration kSpecAugment({
    .name = "SpecAugment",
    .doc = "Applies several masks in time and in frequency. It does not warp time.",
    .oracle = "torchaudio's distribution.",
    .parameters = {{"n_time_masks", "int", kRequired, "How many in time."},
                   kTimeWidth,
                   {"n_freq_masks", "int", kRequired, "How many in frequency."},
                   kFrequencyWidth,
                   independence(true),
                   kShare,
                   {"zero_masking", "bool", false, "Whether to write 0, and not the clip's mean."},
                   field_parameter()},
    .create = create<SpecAugment>,
});

}  // namespace
}  // namespace feedline
