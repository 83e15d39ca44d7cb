#include <algorithm>

#include "core/distributions.h"
#include "ops/image/image_operator.h"
#include "ops/range.h"

namespace feedline {
namespace {

class RandomBrightnessContrast final : public ImageOperator {
 public:
  explicit RandomBrightnessContrast(const Args& args)
      : ImageOperator(args),
        brightness_(read_range_around(args, "brightness_limit", 0, -1, 1)),
        contrast_(read_range_around(args, "contrast_limit", 0, -1, 1)),
        p_(args.number("p", 0, 1)) {}

  void apply(LazySample& sample, Context& context) const override {
    const Targets all = targets(sample, false);
    for (const Target& target : all) require_uint8(target);
    if (!chance(context.random, p_)) return;
    const auto gain = static_cast<float>(1 + contrast_.draw(context.random));
    const auto bias = static_cast<float>(255 * brightness_.draw(context.random));
    Lookup lookup{std::vector<uint8_t>(256)};
    for (int value = 0; value < 256; ++value) {
      const float scaled = static_cast<float>(value) * gain;
      lookup.table[value] = static_cast<uint8_t>(std::clamp(scaled + bias, 0.0F, 255.0F));
    }
    for (const Target& target : all) target.chain().append(lookup);
  }

 private:
  Range brightness_;
  Range contrast_;
  double p_;
};

const Registration kRegistration({
    .name = "RandomBrightnessContrast",
    .doc = "Replaces each value x of a uint8 image by `x * (1 + contrast) + 255 * brightness`, "
           "rounded down, for a random contrast and brightness.",
    .oracle = "Albumentations, exactly, for the same draws.",
    .parameters =
        {{"brightness_limit", "float | Sequence[float]", 0.2,
          "The range (low, high) of the brightness, from -1 to 1, or one number x for (-x, x)."},
         {"contrast_limit", "float | Sequence[float]", 0.2, "The range of the contrast, likewise."},
         {"p", "float", 0.5, "The probability of a change."},
         field_parameter()},
    .create = create<RandomBrightnessContrast>,
});

}  // namespace
}  // namespace feedline
