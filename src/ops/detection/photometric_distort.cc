#include <algorithm>

#include "core/distributions.h"
#include "ops/image/adjustments.h"
#include "ops/image/image_operator.h"
#include "ops/range.h"

namespace feedline {
namespace {

class RandomPhotometricDistort final : public ImageOperator {
 public:
  explicit RandomPhotometricDistort(const Args& args)
      : ImageOperator(args),
        brightness_(read_range(args, "brightness", 0, Blend::kMaxFactor)),
        contrast_(read_range(args, "contrast", 0, Blend::kMaxFactor)),
        saturation_(read_range(args, "saturation", 0, Blend::kMaxFactor)),
        hue_(read_range(args, "hue", -0.5, 0.5)),
        p_(args.number("p", 0, 1)) {}

  void apply(LazySample& sample, Context& context) const override {
    Random& random = context.random;
    const auto maybe = [&](const Range& range, double otherwise) {
      return chance(random, p_) ? range.draw(random) : otherwise;
    };
    const double brightness = maybe(brightness_, 1);
    const double contrast = maybe(contrast_, 1);
    const double saturation = maybe(saturation_, 1);
    const double hue = maybe(hue_, 0);
    const bool contrast_first = chance(random, 0.5);
    std::vector<int> order{0, 1, 2};
    if (chance(random, p_)) shuffle(random, order);

    for (const Target& target : targets(sample, false)) {
      require_gray_or_rgb(target);
      Chain& chain = target.chain();
      adjust(chain, Blend::Base::kBlack, brightness);
      if (contrast_first) adjust(chain, Blend::Base::kMeanGray, contrast);
      adjust(chain, Blend::Base::kGray, saturation);
      if (hue != 0) turn_hue(chain, hue);
      if (!contrast_first) adjust(chain, Blend::Base::kMeanGray, contrast);
      if (chain.type().channels == 3 && !std::ranges::is_sorted(order))
        chain.append(PickChannels{order});
    }
  }

 private:
  Range brightness_;
  Range contrast_;
  Range saturation_;
  Range hue_;
  double p_;
};

const Registration kRegistration({
    .name = "RandomPhotometricDistort",
    .doc = "SSD's colour augmentation: changes brightness, contrast, saturation and hue, and "
           "shuffles the channels, each with probability `p`. A change of contrast needs the whole "
           "image's mean, so placing this before a crop costs a full decode.",
    .oracle = "torchvision's distribution, and the pixels of `ColorJitter`.",
    .parameters = {{"brightness", "Sequence[float]", List{0.875, 1.125},
                    "The range of the brightness factor."},
                   {"contrast", "Sequence[float]", List{0.5, 1.5},
                    "The range of the contrast factor."},
                   {"saturation", "Sequence[float]", List{0.5, 1.5},
                    "The range of the saturation factor."},
                   {"hue", "Sequence[float]", List{-0.05, 0.05},
                    "The range of the hue's shift, as a fraction of a full turn."},
                   {"p", "float", 0.5, "The probability of each change."},
                   field_parameter()},
    .create = create<RandomPhotometricDistort>,
});

}  // namespace
}  // namespace feedline
