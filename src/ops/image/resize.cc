#include <algorithm>

#include "core/portable_math.h"
#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

/// Scales an image, with its aspect ratio, until it just fits inside a box or just covers it.
struct BoxFit {
  Size box;
  bool inside;
  bool divides;

  Size of(Size size) const {
    const auto ratio = [](int a, int b) { return static_cast<double>(a) / b; };
    const auto [least, most] =
        divides ? std::minmax({ratio(size.height, box.height), ratio(size.width, box.width)})
                : std::minmax({ratio(box.height, size.height), ratio(box.width, size.width)});
    const double scale = inside == divides ? most : least;
    const auto scaled = [&](int side) {
      const double rounded = portable::round_even(divides ? side / scale : side * scale);
      return static_cast<int>(std::clamp<double>(rounded, 1, INT32_MAX));
    };
    return {scaled(size.height), scaled(size.width)};
  }
};

class Resize final : public GeometricOperator {
 public:
  explicit Resize(const Args& args) : GeometricOperator(args), interpolation_(args) {
    if (args.has("max_size")) max_size_ = args.integer("max_size", 1, kMaxArgumentSide);
    const bool divides = args.choice<bool>("fit_by", {{"multiplying", false}, {"dividing", true}});
    if (args.has("fit")) {
      if (max_size_ != 0) args.reject("max_size", "None when fit is given");
      fit_ = {read_size(args), args.choice<bool>("fit", {{"inside", true}, {"outside", false}}),
              divides};
    } else if (!args.has("size")) {
      if (max_size_ == 0) args.reject("size", "given, unless max_size is");
    } else if (args.integers("size").size() == 1) {
      short_side_ = read_size(args).height;
      if (max_size_ != 0 && max_size_ <= short_side_) args.reject("max_size", "larger than size");
    } else {
      exact_ = read_size(args);
      if (max_size_ != 0) args.reject("max_size", "None when size has both sides");
    }
  }

  bool is_deterministic() const override { return !interpolation_.draws(); }

 private:
  SizeRule size_rule() const override { return exact_ ? SizeRule::kFixed : SizeRule::kFollows; }

  void move(const Targets& targets, Size size, Random& random) const override {
    const Filter filter = interpolation_.draw(random);
    for (const Target& target : targets) {
      interpolation_.resize(target.lazy, exact_ ? *exact_ : keep_aspect(size), filter);
    }
  }

  Size keep_aspect(Size size) const {
    if (fit_) return fit_->of(size);
    // The divisions truncate, as torchvision's do.
    int64_t shorter = std::min(size.height, size.width);
    int64_t longer = std::max(size.height, size.width);
    if (short_side_ != 0) {
      longer = short_side_ * longer / shorter;
      shorter = short_side_;
    }
    if (max_size_ != 0 && (short_side_ == 0 || longer > max_size_)) {
      shorter = std::max<int64_t>(max_size_ * shorter / longer, 1);
      longer = max_size_;
    }
    const Size upright{static_cast<int>(std::min<int64_t>(longer, INT32_MAX)),
                       static_cast<int>(shorter)};
    return size.width <= size.height ? upright : Size{upright.width, upright.height};
  }

  Interpolation interpolation_;
  std::optional<Size> exact_;
  std::optional<BoxFit> fit_;
  int64_t short_side_ = 0;
  int64_t max_size_ = 0;
};

const Registration kRegistration({
    .name = "Resize",
    .doc = "Resizes to an exact size, or by one side while keeping the aspect ratio. In the second "
           "case the shape depends on the image, so a batch holds a list of images unless a later "
           "step, such as a crop, gives them one size.",
    .oracle =
        "torchvision's sizes, and the pixels of Pillow's `resize`. Nearest is exact, and bilinear "
        "is within 2 levels. Bilinear and bicubic are within 0.3 levels on average, without bias. "
        "All filters are within 2 levels whenever Pillow resamples horizontally before vertically.",
    .parameters =
        {{"size", "int | Sequence[int] | None", kRequired,
          "The result's (height, width), or one number for its shorter side, or None "
          "to make the longer side `max_size`."},
         Interpolation::filter_parameter(),
         {"max_size", "int | None", Value(), "A limit for the longer side."},
         Interpolation::antialias_parameter(),
         {"fit", "str | None", Value(),
          R"(Makes `size` a box, and keeps the aspect ratio: "inside" gives the largest image that fits )"
          R"(in the box, and "outside" the smallest that covers it. Sides are rounded to the nearest pixel.)",
          true},
         {"fit_by", "str", "multiplying",
          R"(How `fit` computes a side: by "multiplying" with a scale, as Albumentations does, or by )"
          R"("dividing" by its inverse, as timm does. They can differ by a pixel where a side ends in a half.)",
          true},
         field_parameter()},
    .create = create<Resize>,
});

}  // namespace
}  // namespace feedline
