// torchvision's policies, whose magnitudes come in evenly spaced bins.

#include <cmath>

#include "core/portable_math.h"
#include "ops/image/policies/learned.h"

namespace feedline {
namespace {

using enum Effect;

constexpr int kMaxBins = 1 << 16;
constexpr int kMaxEffects = 100;

/// The amounts at the highest magnitude.
struct Extremes {
  double shear;
  Point shift;
  double degrees;
  double enhancement;
  double bits_lost;

  static Extremes usual(Size size) {
    constexpr double kFraction = 150.0 / 331;  // The paper shifts by up to 150 of 331 pixels.
    return {0.3, {kFraction * size.width, kFraction * size.height}, 30, 0.9, 4};
  }
  static Extremes wide() { return {0.99, {32, 32}, 135, 0.99, 6}; }
};

class BinnedPolicy : public PolicyOperator {
 public:
  using PolicyOperator::PolicyOperator;

 protected:
  /// Draws one of the 14 effects from kIdentity to kEqualize.
  static Effect draw_effect(Random& random) {
    return static_cast<Effect>(random.below(static_cast<int>(kEqualize) + 1));
  }

  static Choice at_bin(Effect effect, int64_t bin, int64_t bins, const Extremes& most,
                       Random& random) {
    const auto part = [&](double whole) {
      return whole * static_cast<double>(bin) / static_cast<double>(bins - 1);
    };
    const auto either = [&](double whole) { return either_sign(part(whole), random); };
    switch (effect) {
      case kShearX:
      case kShearY:
        return {effect, either(most.shear)};
      case kTranslateX:
      case kTranslateY:
        return {effect, std::trunc(either(effect == kTranslateX ? most.shift.x : most.shift.y))};
      case kRotate:
        return {effect, either(most.degrees)};
      case kPosterize:
        return {effect, portable::round_even(8 - part(most.bits_lost))};
      case kSolarize:
        return {effect, 255 - part(255)};
      default:
        return {effect, 1 + either(most.enhancement)};
    }
  }
};

class RandAugment final : public BinnedPolicy {
 public:
  explicit RandAugment(const Args& args) : BinnedPolicy(args) {
    if (args["num_ops"].is_string()) {
      args.reject("num_ops",
                  "an integer (timm's strings name another policy: use TimmRandAugment)");
    }
    count_ = args.integer("num_ops", 0, kMaxEffects);
    bins_ = args.integer("num_magnitude_bins", 2, kMaxBins);
    magnitude_ = args.integer("magnitude", 0, bins_ - 1);
  }

 private:
  std::vector<Choice> choose(Size size, Random& random) const override {
    std::vector<Choice> choices(count_);
    for (Choice& choice : choices) {
      choice = at_bin(draw_effect(random), magnitude_, bins_, Extremes::usual(size), random);
    }
    return choices;
  }

  int64_t count_;
  int64_t bins_;
  int64_t magnitude_;
};

class TrivialAugmentWide final : public BinnedPolicy {
 public:
  explicit TrivialAugmentWide(const Args& args)
      : BinnedPolicy(args), bins_(args.integer("num_magnitude_bins", 2, kMaxBins)) {}

 private:
  std::vector<Choice> choose(Size /*size*/, Random& random) const override {
    const Effect effect = draw_effect(random);
    return {at_bin(effect, random.below(bins_), bins_, Extremes::wide(), random)};
  }

  int64_t bins_;
};

class AutoAugment final : public BinnedPolicy {
 public:
  explicit AutoAugment(const Args& args)
      : BinnedPolicy(args),
        policy_(args.choice<const learned::Policy*>("policy", {{"imagenet", &learned::kImageNet},
                                                               {"cifar10", &learned::kCifar10},
                                                               {"svhn", &learned::kSvhn}})) {}

 private:
  std::vector<Choice> choose(Size size, Random& random) const override {
    const int64_t pair = random.below(std::ssize(*policy_) / 2);
    std::vector<Choice> choices;
    for (const learned::Entry& entry : std::span(*policy_).subspan(2 * pair, 2)) {
      if (random.below(10) >= entry.tenths) continue;
      choices.push_back(at_bin(entry.effect, entry.magnitude, 10, Extremes::usual(size), random));
    }
    return choices;
  }

  const learned::Policy* policy_;
};

std::vector<Parameter> with_common(std::vector<Parameter> own) {
  own.insert(own.end(), {WarpingOperator::interpolation_parameter("nearest"),
                         PolicyOperator::fill_parameter(Value()), field_parameter()});
  return own;
}

Parameter bins_parameter() {
  return {"num_magnitude_bins", "int", 31, "The number of magnitude bins."};
}

constexpr std::string_view kOracle =
    "torchvision's distribution on Pillow images. Each transform has the tolerance of the operator "
    "that does it alone.";

const Registration kRand({
    .name = "RandAugment",
    .doc = "Applies `num_ops` transforms, drawn from 14, to a uint8 image, all at the same "
           "magnitude. For timm's policy of this name, use `TimmRandAugment`.",
    .oracle = kOracle,
    .parameters = with_common({{"num_ops", "int", 2, "The number of transforms to apply."},
                               {"magnitude", "int", 9,
                                "The magnitude, from 0 to `num_magnitude_bins - 1`."},
                               bins_parameter()}),
    .create = create<RandAugment>,
});

const Registration kTrivial({
    .name = "TrivialAugmentWide",
    .doc = "Applies one of 14 transforms to a uint8 image, at a random magnitude.",
    .oracle = kOracle,
    .parameters = with_common({bins_parameter()}),
    .create = create<TrivialAugmentWide>,
});

const Registration kAuto({
    .name = "AutoAugment",
    .doc = "Applies one of a policy's 25 learned pairs of transforms to a uint8 image.",
    .oracle = kOracle,
    .parameters =
        with_common({{"policy", "str | Enum", "imagenet",
                      R"("imagenet", "cifar10" or "svhn", or torchvision's constant for one.)"}}),
    .create = create<AutoAugment>,
});

}  // namespace
}  // namespace feedline
