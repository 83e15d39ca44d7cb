#pragma once

#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"

namespace feedline {

struct Point {
  double x = 0;
  double y = 0;

  static Point centre_of(Size size) { return {size.width / 2.0, size.height / 2.0}; }
};

/// Returns the affine map that takes `from` to `to`, and whose linear part is [a b; c d].
inline Matrix affine_map(double a, double b, double c, double d, Point from, Point to) {
  return {a, b, to.x - a * from.x - b * from.y, c, d, to.y - c * from.x - d * from.y, 0, 0, 1};
}

/// Returns the map from output to input for an anticlockwise rotation about `centre`.
Matrix rotation_map(double degrees, Point centre);

/// An operator that warps, with the arguments `interpolation`, `fill` and perhaps `padding_mode`.
class WarpingOperator : public GeometricOperator {
 public:
  static Parameter interpolation_parameter(const char* default_value);

  explicit WarpingOperator(const Args& args);

 protected:
  /// Draws the parameters and appends the primitives. The targets have been checked already.
  virtual void draw_and_warp(const Targets& targets, Size size, Random& random) const = 0;
  Border border() const { return border_; }
  void exclude_masks() { fills_.exclude_masks(); }

  /// Appends a Warp to each target. It draws the filter, if there are several.
  void warp(const Targets& targets, Size size, const Matrix& to_input, Random& random) const;

  void move(const Targets& targets, Size size, Random& random) const final;

 private:
  void check_size(Size size) const;

  Interpolation interpolation_;
  Border border_;
  Fills fills_;
};

}  // namespace feedline
