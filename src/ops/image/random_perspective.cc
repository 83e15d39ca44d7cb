#include "core/distributions.h"
#include "ops/image/warping.h"

namespace feedline {
namespace {

using Corners = std::array<Point, 4>;  // Clockwise, from the top left.

// Returns the map from the unit square to `corners`, up to a factor. Its entries are integers, so
// nothing is rounded.
Matrix from_unit_square(const Corners& corners) {
  const auto [origin, right, opposite, below] = corners;
  const auto cross = [](Point a, Point b) { return a.x * b.y - a.y * b.x; };
  const Point to_right{right.x - opposite.x, right.y - opposite.y};
  const Point to_below{below.x - opposite.x, below.y - opposite.y};
  const Point to_origin{origin.x - opposite.x, origin.y - opposite.y};
  // The weights with which the other three corners add up to the opposite one.
  const double w = cross(to_right, to_below);
  const double w_right = cross(to_origin, to_below);
  const double w_below = cross(to_right, to_origin);
  return {w_right * right.x - w * origin.x,
          w_below * below.x - w * origin.x,
          w * origin.x,
          w_right * right.y - w * origin.y,
          w_below * below.y - w * origin.y,
          w * origin.y,
          w_right - w,
          w_below - w,
          w};
}

class RandomPerspective final : public WarpingOperator {
 public:
  explicit RandomPerspective(const Args& args)
      : WarpingOperator(args),
        distortion_(args.number("distortion_scale", 0, 1)),
        p_(args.number("p", 0, 1)) {}

  Requirement requirement() const override { return Requirement::kFloats; }

 private:
  void draw_and_warp(const Targets& targets, Size size, Random& random) const override {
    if (!chance(random, p_)) return;
    const auto inset = [&](int extent) {
      const int half = extent / 2;
      return static_cast<double>(random.below(static_cast<int>(distortion_ * half) + 1));
    };
    const Point last{size.width - 1.0, size.height - 1.0};
    Corners corners;
    for (size_t i = 0; i < corners.size(); ++i) {
      const Point in{inset(size.width), inset(size.height)};
      corners[i] = {i == 1 || i == 2 ? last.x - in.x : in.x, i >= 2 ? last.y - in.y : in.y};
    }
    const Matrix forward = from_unit_square(corners);
    Matrix map = adjugate(forward);
    const double determinant = forward[0] * map[0] + forward[1] * map[3] + forward[2] * map[6];
    if (determinant == 0) return;  // Corners in a line, as in a tiny image, give no perspective.
    const double unit = map[8] != 0 ? map[8] : determinant;
    for (size_t i = 0; i < map.size(); ++i) {
      map[i] = map[i] * std::array{last.x, last.y, 1.0}[i / 3] / unit;
    }
    warp(targets, size, map, random);
  }

  double distortion_;
  double p_;
};

const Registration kRegistration({
    .name = "RandomPerspective",
    .doc = "Moves each corner inwards by a random amount, as if the image were tilted.",
    .oracle = "torchvision's geometry. For the pixel values, see [Warps](#warps).",
    .parameters = {{"distortion_scale", "float", 0.5,
                    "How far a corner may move, as a fraction of half the side."},
                   {"p", "float", 0.5, "The probability of applying the transform."},
                   WarpingOperator::interpolation_parameter("bilinear"),
                   Fills::parameter(),
                   padding_mode_parameter("constant", true),
                   field_parameter()},
    .create = create<RandomPerspective>,
});

}  // namespace
}  // namespace feedline
