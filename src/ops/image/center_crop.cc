#include <cmath>

#include "core/fail.h"
#include "core/portable_math.h"
#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

enum class OffsetRounding : uint8_t { kEven, kTrunc, kFloor };

class CenterCrop final : public GeometricOperator {
 public:
  explicit CenterCrop(const Args& args)
      : GeometricOperator(args),
        size_(read_size(args)),
        rounding_(args.choice<OffsetRounding>("rounding", {{"even", OffsetRounding::kEven},
                                                           {"trunc", OffsetRounding::kTrunc},
                                                           {"floor", OffsetRounding::kFloor}})),
        pad_if_needed_(args.boolean("pad_if_needed")) {}

  bool is_deterministic() const override { return true; }

 private:
  SizeRule size_rule() const override { return SizeRule::kFixed; }

  void move(const Targets& targets, Size size, Random& /*random*/) const override {
    if (!pad_if_needed_ && (size.height < size_.height || size.width < size_.width)) {
      fail<DataError>(
          "CenterCrop: a crop of {}x{} does not fit an image with a side of {}; pass "
          "pad_if_needed=True, or resize first",
          size_.height, size_.width, size.height < size_.height ? size.height : size.width);
    }
    const Rect region =
        Rect::at(offset(size.height, size_.height), offset(size.width, size_.width), size_);
    for (const Target& target : targets) {
      target.chain().append(Copy{region});
    }
  }

  int offset(int extent, int wanted) const {
    const double exact = (extent - wanted) / 2.0;
    if (rounding_ == OffsetRounding::kFloor) return static_cast<int>(std::floor(exact));
    // torchvision rounds a crop's offset half to even, but truncates a padding's.
    const bool truncates = rounding_ == OffsetRounding::kTrunc || exact < 0;
    return static_cast<int>(truncates ? exact : portable::round_even(exact));
  }

  Size size_;
  OffsetRounding rounding_;
  bool pad_if_needed_;
};

const Registration kRegistration({
    .name = "CenterCrop",
    .doc = "Crops the centre of the image. An image that is too small is padded with zeros.",
    .oracle = "torchvision, exactly.",
    .parameters =
        {size_parameter(),
         {"rounding", "str", "even",
          R"(How to round an offset that ends in a half. "even" is torchvision's rule. "trunc" rounds )"
          R"(towards zero, as Albumentations does. "floor" rounds down, which differs from "trunc" only )"
          "in putting an odd pixel of padding at the top or left.",
          true},
         {"pad_if_needed", "bool", true,
          "Whether to pad an image that is smaller than the crop. Otherwise it fails with a "
          "`DataError`.",
          true},
         field_parameter()},
    .create = create<CenterCrop>,
});

}  // namespace
}  // namespace feedline
