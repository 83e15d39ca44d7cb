#include "plan/dct_scaling.h"

#include <algorithm>

namespace feedline {
namespace {

// The resampling must still shrink by this factor, so that its filter, not the DCT's, shapes the
// result.
constexpr int kLeastShrink = 2;

/// How many full-size pixels the reduced image covers in excess, at each end of an axis.
struct Excess {
  int before = 0;
  int after = 0;

  /// Crops to the reduced pixels that cover `region`, and returns them.
  Span crop(Span region, bool flip, int reduction) {
    const Span exact{region.begin + before, region.end + before};
    const Span reduced{exact.begin / reduction, divide_up(exact.end, reduction)};
    before = exact.begin - reduced.begin * reduction;
    after = reduced.end * reduction - exact.end;
    if (flip) std::swap(before, after);
    return reduced;
  }

  Trim trim(double reduction) const { return {before / reduction, after / reduction}; }
};

bool only_selects(const Step& step) {
  const auto* copy = std::get_if<Copy>(&step.primitive);
  return copy != nullptr ? copy->region.within(step.input.size)
                         : std::holds_alternative<Transpose>(step.primitive);
}

}  // namespace

int choose_reduction(std::span<const Step> steps, Size resampled_from, const Resample& resample) {
  if (resample.filter == Filter::kNearest || !resample.antialias ||
      !std::ranges::all_of(steps, only_selects)) {
    return 1;
  }
  const int shrink = std::min(resampled_from.height / resample.size.height,
                              resampled_from.width / resample.size.width);
  int reduction = 8;
  while (reduction > 1 && shrink < kLeastShrink * reduction) reduction /= 2;
  return reduction;
}

std::vector<Primitive> rewrite_for_reduction(Size size, int reduction, std::span<const Step> steps,
                                             Resample resample) {
  Excess down;
  Excess across;
  down.crop({0, size.height}, false, reduction);
  across.crop({0, size.width}, false, reduction);
  std::vector<Primitive> primitives;
  for (const Step& step : steps) {
    Primitive& primitive = primitives.emplace_back(step.primitive);
    if (auto* copy = std::get_if<Copy>(&primitive)) {
      copy->region = {down.crop(copy->region.y, copy->flip_y, reduction),
                      across.crop(copy->region.x, copy->flip_x, reduction)};
    } else {
      std::swap(down, across);
    }
  }
  resample.trim_y = down.trim(reduction);
  resample.trim_x = across.trim(reduction);
  primitives.emplace_back(resample);
  return primitives;
}

}  // namespace feedline
