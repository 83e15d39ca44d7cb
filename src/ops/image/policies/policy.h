#pragma once

#include "ops/image/warping.h"

namespace feedline {

/// The transforms that augmentation policies choose from. The comments give the meaning of each
/// one's amount.
enum class Effect : uint8_t {
  kIdentity,
  kShearX,  ///< A slope.
  kShearY,
  kTranslateX,  ///< Pixels.
  kTranslateY,
  kRotate,      ///< Degrees.
  kBrightness,  ///< A factor.
  kColor,
  kContrast,
  kSharpness,
  kPosterize,  ///< The bits to keep.
  kSolarize,   ///< The threshold.
  kAutoContrast,
  kEqualize,
  kInvert,
  kSolarizeAdd,  ///< What to add.
  kBlur,         ///< The standard deviation.
};

inline double either_sign(double amount, Random& random) {
  return random.below(2) == 0 ? amount : -amount;
}

/// An augmentation policy, such as RandAugment. Its geometric effects move masks too.
class PolicyOperator : public WarpingOperator {
 public:
  explicit PolicyOperator(const Args& args) : WarpingOperator(args) { exclude_masks(); }

  static Parameter fill_parameter(Value default_value);

 protected:
  struct Choice {
    Effect effect;
    double amount = 0;
  };

  virtual std::vector<Choice> choose(Size size, Random& random) const = 0;

 private:
  void draw_and_warp(const Targets& targets, Size size, Random& random) const final;
};

}  // namespace feedline
