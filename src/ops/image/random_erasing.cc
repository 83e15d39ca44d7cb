#include <cmath>

#include "core/distributions.h"
#include "core/element.h"
#include "core/fail.h"
#include "core/portable_math.h"
#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"
#include "ops/range.h"

namespace feedline {
namespace {

constexpr int kErasingAttempts = 10;

class RandomErasing final : public ImageOperator {
 public:
  explicit RandomErasing(const Args& args)
      : ImageOperator(args), p_(args.number("p", 0, 1)), scale_(read_range(args, "scale", 0, 1)) {
    const Range ratio = read_positive_range(args, "ratio");
    log_ratio_ = {portable::log(ratio.low), portable::log(ratio.high)};
    if (!args["value"].is_string()) {
      fills_.emplace(args, "value");
    } else if (args.text("value") == "random_color") {
      draws_colour_ = true;
    } else if (args.text("value") != "random") {
      args.reject("value", R"(a number, one for each channel, "random" or "random_color")");
    }
    args.boolean("inplace");
  }

  void apply(LazySample& sample, Context& context) const override {
    const bool happens = chance(context.random, p_);
    for (const Target& target : targets(sample, false)) {
      const ImageType type = target.chain().type();
      if (!fills_ && !is_float(type.dtype)) {
        fail<DataError>(
            R"(RandomErasing: "{}" needs floats, but "{}" is {}; put it after Normalize())",
            draws_colour_ ? "random_color" : "random", target.name, dtype_name(type.dtype));
      }
      Fill fill = fills_ ? fills_->of(target.name, type) : Fill();
      Random random = context.random;  // A copy, so that images of one size lose the same box.
      const std::optional<Rect> box = happens ? draw(type.size, random) : std::nullopt;
      if (!box || box->size().area() == 0) continue;
      while (draws_colour_ && std::ssize(fill) < type.channels) fill.push_back(draw_normal(random));
      target.chain().append(fills_ || draws_colour_
                                ? Erase{*box, fill}
                                : Erase{.region = *box, .noise = random.bits()});
    }
  }

 private:
  std::optional<Rect> draw(Size size, Random& random) const {
    for (int attempt = 0; attempt < kErasingAttempts; ++attempt) {
      const double area = static_cast<double>(size.area()) * scale_.draw(random);
      const double ratio = portable::exp(log_ratio_.draw(random));
      const double height = portable::round_even(std::sqrt(area * ratio));
      const double width = portable::round_even(std::sqrt(area / ratio));
      if (height < size.height && width < size.width) {
        return draw_position({static_cast<int>(height), static_cast<int>(width)}, size, random);
      }
    }
    return std::nullopt;
  }

  double p_;
  Range scale_;
  Range log_ratio_;
  std::optional<Fills> fills_;  ///< Unset if the box is filled at random.
  bool draws_colour_ = false;
};

const Registration kRegistration({
    .name = "RandomErasing",
    .doc = "Overwrites a random rectangle. If none of ten drawn rectangles fits, it does nothing. "
           "It is as fast after `Normalize` as before `ToTensor`.",
    .oracle = "torchvision's distribution of rectangles. The noise is a sum of eight uniform "
              "draws, whose cumulative distribution is within 0.005 of the normal one.",
    .parameters =
        {{"p", "float", 0.5, "The probability of an erasure."},
         {"scale", "Sequence[float]", List{0.02, 0.33},
          "The range of the rectangle's area, as a fraction of the image's."},
         {"ratio", "Sequence[float]", List{0.3, 3.3},
          "The range of the rectangle's ratio of height to width."},
         {"value", "float | Sequence[float] | str", 0.0,
          R"(The value to write: one number, one for each channel, "random" for )"
          R"(standard normal noise, or "random_color" for one such draw for each channel.)"},
         {"inplace", "bool", false, "Has no effect: no copy is made either way."},
         field_parameter()},
    .create = create<RandomErasing>,
});

}  // namespace
}  // namespace feedline
