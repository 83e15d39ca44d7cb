#include "core/distributions.h"
#include "ops/image/adjustments.h"
#include "ops/image/image_operator.h"
#include "ops/range.h"

namespace feedline {
namespace {

constexpr std::array kBases{Blend::Base::kBlack, Blend::Base::kMeanGray, Blend::Base::kGray};
constexpr std::array kNames{"brightness", "contrast", "saturation", "hue"};
constexpr size_t kHue = 3;

class ColorJitter final : public ImageOperator {
 public:
  explicit ColorJitter(const Args& args) : ImageOperator(args) {
    for (size_t i = 0; i < kHue; ++i) {
      ranges_[i] = args.has(kNames[i]) ? read_range_around(args, kNames[i], 1, 0, Blend::kMaxFactor)
                                       : Range{1, 1};
    }
    if (args.has("hue")) ranges_[kHue] = read_range_around(args, "hue", 0, -0.5, 0.5);
  }

  void apply(LazySample& sample, Context& context) const override {
    const Targets all = targets(sample, false);
    for (const Target& target : all) require_gray_or_rgb(target);
    std::array<size_t, 4> order{0, 1, 2, 3};
    shuffle(context.random, order);
    for (const size_t change : order) {
      const double amount = ranges_[change].draw(context.random);
      for (const Target& target : all) {
        if (change != kHue) adjust(target.chain(), kBases[change], amount);
        if (change == kHue && amount != 0) turn_hue(target.chain(), amount);
      }
    }
  }

 private:
  std::array<Range, 4> ranges_;
};

constexpr std::string_view kAmount = "float | Sequence[float] | None";

const Registration kRegistration({
    .name = "ColorJitter",
    .doc = "Changes brightness, contrast, saturation and hue by random amounts, in a random order.",
    .oracle = "torchvision, within 1 level for each of the four changes. Hue is compared with its "
              "transform on tensors, since the one on Pillow images rounds to 8-bit HSV.",
    .parameters = {{"brightness", kAmount, Value(),
                    "The range (low, high) of the brightness factor, or one number x for (max(0, 1 "
                    "- x), 1 + x)."},
                   {"contrast", kAmount, Value(), "The range of the contrast factor, likewise."},
                   {"saturation", kAmount, Value(),
                    "The range of the saturation factor, likewise."},
                   {"hue", kAmount, Value(),
                    "The range of the hue's shift, as a fraction of a full turn from -0.5 to 0.5, "
                    "or one number x for (-x, x)."},
                   field_parameter()},
    .create = create<ColorJitter>,
});

}  // namespace
}  // namespace feedline
