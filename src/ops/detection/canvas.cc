// The operators that put an image on a larger canvas.

#include "core/distributions.h"
#include "core/portable_math.h"
#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"
#include "ops/range.h"

namespace feedline {
namespace {

Margins margins_at(int top, int left, Size size, Size canvas) {
  return {left, top, canvas.width - size.width - left, canvas.height - size.height - top};
}

class RandomZoomOut final : public GeometricOperator {
 public:
  explicit RandomZoomOut(const Args& args)
      : GeometricOperator(args),
        padding_(args),
        sides_(read_range(args, "side_range", 1, 100)),
        p_(args.number("p", 0, 1)) {}

 private:
  SizeRule size_rule() const override { return SizeRule::kDrawn; }

  void move(const Targets& targets, Size size, Random& random) const override {
    if (!chance(random, p_)) return;
    const double factor = sides_.draw(random);
    const Size canvas{static_cast<int>(size.height * factor),
                      static_cast<int>(size.width * factor)};
    const auto top = static_cast<int>((canvas.height - size.height) * random.uniform());
    const auto left = static_cast<int>((canvas.width - size.width) * random.uniform());
    for (const Target& target : targets)
      padding_.pad(target.name, target.lazy, margins_at(top, left, size, canvas));
  }

  Padding padding_;
  Range sides_;
  double p_;
};

class PadIfSmaller final : public GeometricOperator {
 public:
  explicit PadIfSmaller(const Args& args)
      : GeometricOperator(args),
        least_(read_size(args)),
        padding_(args),
        centred_(args.boolean("center")) {}

  bool is_deterministic() const override { return true; }

 private:
  void move(const Targets& targets, Size size, Random& /*random*/) const override {
    const Size canvas{std::max(size.height, least_.height), std::max(size.width, least_.width)};
    const int top = centred_ ? (canvas.height - size.height) / 2 : 0;
    const int left = centred_ ? (canvas.width - size.width) / 2 : 0;
    for (const Target& target : targets)
      padding_.pad(target.name, target.lazy, margins_at(top, left, size, canvas));
  }

  Size least_;
  Padding padding_;
  bool centred_;
};

class Letterbox final : public GeometricOperator {
 public:
  explicit Letterbox(const Args& args)
      : GeometricOperator(args),
        canvas_(read_size(args)),
        padding_(args),
        interpolation_(args),
        centred_(args.boolean("center")),
        may_enlarge_(args.boolean("scale_up")) {
    padding_.exclude_masks();
  }

  bool is_deterministic() const override { return !interpolation_.draws(); }

 private:
  SizeRule size_rule() const override { return SizeRule::kFixed; }

  void move(const Targets& targets, Size size, Random& random) const override {
    double factor = std::min(1.0 * canvas_.height / size.height, 1.0 * canvas_.width / size.width);
    if (!may_enlarge_) factor = std::min(factor, 1.0);
    const auto scaled = [&](int side) {
      return std::max(static_cast<int>(portable::round_even(side * factor)), 1);
    };
    const Size inner{scaled(size.height), scaled(size.width)};
    const int top = centred_ ? (canvas_.height - inner.height) / 2 : 0;
    const int left = centred_ ? (canvas_.width - inner.width) / 2 : 0;
    const Filter filter = interpolation_.draw(random);
    for (const Target& target : targets) {
      interpolation_.resize(target.lazy, inner, filter);
      padding_.pad(target.name, target.lazy, margins_at(top, left, inner, canvas_));
    }
  }

  Size canvas_;
  Padding padding_;
  Interpolation interpolation_;
  bool centred_;
  bool may_enlarge_;
};

const Registration kZoomOut({
    .name = "RandomZoomOut",
    .doc = "Puts the image at a random position on a larger canvas. The parts of the canvas that a "
           "later crop removes are never computed.",
    .oracle = "torchvision's distribution.",
    .parameters = {Fills::parameter(),
                   {"side_range", "Sequence[float]", List{1.0, 4.0},
                    "The range of the canvas's size, as a multiple of the image's sides."},
                   {"p", "float", 0.5, "The probability of zooming out."},
                   field_parameter()},
    .create = create<RandomZoomOut>,
});

const Registration kPadIfSmaller({
    .name = "PadIfSmaller",
    .doc = "Pads on the right and at the bottom, where a side is shorter than `size`.",
    .oracle = "`numpy.pad`, exactly.",
    .parameters =
        {{"size", "int | Sequence[int]", kRequired,
          "The minimum (height, width), or one number for both."},
         Fills::parameter(),
         {"center", "bool", false,
          "Whether to pad both ends of a side instead. An odd pixel goes at the bottom or right.",
          true},
         padding_mode_parameter("constant", true),
         field_parameter()},
    .create = create<PadIfSmaller>,
});

const Registration kLetterbox({
    .name = "Letterbox",
    .doc = "Resizes to fit `size` with the same aspect ratio, and pads the rest, as YOLO does.",
    .oracle = "`Resize` to the rounded size, then `Pad`, exactly.",
    .parameters = {size_parameter(),
                   Fills::parameter(
                       114,
                       "The padding value, as for `Pad`. A mask gets 0 unless a dict names it."),
                   Interpolation::filter_parameter(),
                   Interpolation::antialias_parameter(),
                   {"center", "bool", true,
                    "Whether to centre the image. Otherwise it goes at the top left.", true},
                   {"scale_up", "bool", true, "Whether a smaller image is enlarged.", true},
                   field_parameter()},
    .create = create<Letterbox>,
});

}  // namespace
}  // namespace feedline
