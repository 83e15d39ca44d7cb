#include "ops/image/warping.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/portable_math.h"
#include "plan/warp_map.h"

namespace feedline {
namespace {

// A shift by whole pixels is a copy, which is faster and needs only its own window.
bool is_whole_shift(const Matrix& map) {
  const auto whole = [](double shift) {
    return shift == std::trunc(shift) && std::abs(shift) <= kMaxSide;
  };
  return map == Matrix{1, 0, map[2], 0, 1, map[5], 0, 0, 1} && whole(map[2]) && whole(map[5]);
}

}  // namespace

Matrix rotation_map(double degrees, Point centre) {
  const double sine = portable::sin_degrees(degrees);
  const double cosine = portable::cos_degrees(degrees);
  return affine_map(cosine, -sine, sine, cosine, centre, centre);
}

Parameter WarpingOperator::interpolation_parameter(const char* default_value) {
  Parameter parameter = Interpolation::filter_parameter();
  parameter.default_value = default_value;
  parameter.doc =
      R"("nearest", "bilinear", "bicubic", "random", or a list to draw from, as for `Resize`.)";
  return parameter;
}

WarpingOperator::WarpingOperator(const Args& args)
    : GeometricOperator(args), interpolation_(args), border_(read_border(args)), fills_(args) {
  if (interpolation_.may_be(Filter::kLanczos)) {
    args.reject("interpolation", R"("nearest", "bilinear" or "bicubic")");
  }
}

void WarpingOperator::move(const Targets& targets, Size size, Random& random) const {
  check_size(size);
  for (const Target& target : targets) fills_.of(target.name, target.lazy);
  draw_and_warp(targets, size, random);
}

void WarpingOperator::warp(const Targets& targets, Size size, const Matrix& to_input,
                           Random& random) const {
  check_size(size);
  const Filter filter = interpolation_.draw(random);
  for (const Target& target : targets) {
    if (is_whole_shift(to_input)) {
      const Rect region =
          Rect::at(static_cast<int>(to_input[5]), static_cast<int>(to_input[2]), size);
      target.chain().append(
          Copy{.region = region, .border = border_, .fill = fills_.of(target.name, target.lazy)});
    } else {
      const bool is_mask = target.lazy.field.kind == Kind::kMask;
      target.chain().append(Warp{size, to_input, is_mask ? Filter::kNearest : filter, border_,
                                 fills_.of(target.name, target.lazy)});
    }
  }
}

void WarpingOperator::check_size(Size size) const {
  if (std::max(size.height, size.width) > kMaxWarpSide) {
    fail<DataError>(
        "{}: the image would be {}x{}, and the limit for a side is {}; resize or crop first",
        name(), size.height, size.width, kMaxWarpSide);
  }
}

}  // namespace feedline
