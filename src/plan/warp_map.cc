#include "plan/warp_map.h"

#include <algorithm>
#include <cmath>

namespace feedline {
namespace {

// Returns how far past the centres of the first and last pixels a bounded coordinate may lie.
int overhang(Border border) {
  if (border == Border::kReflect) return 0;
  return border == Border::kSymmetric ? WarpAxis::kOne / 2 : 2 * WarpAxis::kOne;
}

// Clamps to a limit that no sensible warp reaches, so that later arithmetic cannot overflow.
double clamp_coefficient(double value, double limit) {
  return std::isnan(value) ? 0 : std::clamp(value, -limit, limit);
}

}  // namespace

WarpAxis::WarpAxis(const Warp& warp, size_t matrix_row, int extent)
    : is_affine_(warp.to_input[6] == 0 && warp.to_input[7] == 0 && warp.to_input[8] == 1),
      mirrors_(feedline::mirrors(warp.border)),
      lowest_(-overhang(warp.border)),
      highest_((extent - 1) * kOne + overhang(warp.border)) {
  // The matrix puts pixel centres at halves, in both the input and the output. Here they are at
  // integers.
  const auto row = [&](size_t number) {
    const double* entries = &warp.to_input[3 * number];
    return std::array{entries[0], entries[1], entries[2] + (entries[0] + entries[1]) / 2};
  };
  const auto below = row(2);
  auto above = row(matrix_row);
  for (size_t i = 0; i < above.size(); ++i) above[i] -= below[i] / 2;

  if (is_affine_) {
    const auto fine = [](double value, double limit) {
      return std::llround(clamp_coefficient(value, limit) * (1 << kFineBits));
    };
    per_column_ = fine(above[0], 0x1p22);
    per_row_ = fine(above[1], 0x1p22);
    offset_ = fine(above[2], 0x1p36);
    return;
  }
  const auto single = [](double value) {
    return static_cast<float>(clamp_coefficient(value, 1e30));
  };
  numerator_ = {single(above[0]), single(above[1]), single(above[2])};
  denominator_ = {single(below[0]), single(below[1]), single(below[2])};
}

}  // namespace feedline
