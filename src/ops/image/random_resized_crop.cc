#include <algorithm>
#include <cmath>

#include "core/portable_math.h"
#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"
#include "ops/range.h"

namespace feedline {
namespace {

constexpr int kAttempts = 10;

class RandomResizedCrop final : public GeometricOperator {
 public:
  explicit RandomResizedCrop(const Args& args)
      : GeometricOperator(args),
        size_(read_size(args)),
        scale_(read_range(args, "scale", 0)),
        ratio_(read_positive_range(args, "ratio")),
        log_ratio_{portable::log(ratio_.low), portable::log(ratio_.high)},
        interpolation_(args) {
    if (scale_.high == 0) args.reject("scale", "above 0");
  }

 private:
  SizeRule size_rule() const override { return SizeRule::kFixed; }

  void move(const Targets& targets, Size size, Random& random) const override {
    const Rect region = draw(size, random);
    const Filter filter = interpolation_.draw(random);
    for (const Target& target : targets) {
      target.chain().append(Copy{region});
      interpolation_.resize(target.lazy, size_, filter);
    }
  }

  Rect draw(Size size, Random& random) const {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const double area = static_cast<double>(size.area()) * scale_.draw(random);
      const double ratio = portable::exp(log_ratio_.draw(random));
      const double width = portable::round_even(std::sqrt(area * ratio));
      const double height = portable::round_even(std::sqrt(area / ratio));
      if (width >= 1 && width <= size.width && height >= 1 && height <= size.height) {
        return draw_position({static_cast<int>(height), static_cast<int>(width)}, size, random);
      }
    }
    return largest_central(size);
  }

  Rect largest_central(Size size) const {
    const auto side = [](double exact) {
      return std::max(static_cast<int>(portable::round_even(exact)), 1);
    };
    const double ratio = static_cast<double>(size.width) / size.height;
    Size crop = size;
    if (ratio < ratio_.low) crop.height = side(size.width / ratio_.low);
    if (ratio > ratio_.high) crop.width = side(size.height * ratio_.high);
    return Rect::at((size.height - crop.height) / 2, (size.width - crop.width) / 2, crop);
  }

  Size size_;
  Range scale_;
  Range ratio_;
  Range log_ratio_;
  Interpolation interpolation_;
};

const Registration kRegistration({
    .name = "RandomResizedCrop",
    .doc = "Crops a rectangle of random area and aspect ratio, and resizes it to `size`. If none "
           "of ten drawn rectangles fits, it takes the largest central crop with an allowed ratio.",
    .oracle = "torchvision's distribution of crops, and the pixels of `Resize`.",
    .parameters = {size_parameter(),
                   {"scale", "Sequence[float]", List{0.08, 1.0},
                    "The range of the crop's area, as a fraction of the image's."},
                   {"ratio", "Sequence[float]", List{3.0 / 4, 4.0 / 3},
                    "The range of the crop's ratio of width to height."},
                   Interpolation::filter_parameter(),
                   Interpolation::antialias_parameter(),
                   field_parameter()},
    .create = create<RandomResizedCrop>,
});

}  // namespace
}  // namespace feedline
