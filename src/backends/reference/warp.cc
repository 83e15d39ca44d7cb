#include "backends/reference/pixels.h"
#include "plan/arithmetic.h"
#include "plan/warp_map.h"

namespace feedline::reference {
namespace {

int scaled(int value, int fraction) { return times_fraction(value, fraction); }
double scaled(double value, int fraction) { return value * fraction / WarpAxis::kOne; }

// Interpolates the value at `coordinate` from the pixels around it, which `tap(position)` gives.
template <typename Tap>
auto interpolate(Filter filter, int coordinate, Tap tap) {
  const int at = coordinate >> WarpAxis::kBits;
  const int fraction = coordinate & (WarpAxis::kOne - 1);
  const auto before = tap(at);
  const auto after = tap(at + 1);
  const auto line = before + scaled(after - before, fraction);
  if (filter == Filter::kBilinear) return line;
  // This is Keys' cubic with a = -1, which Pillow's transforms use, written as the linear
  // interpolation plus two corrections.
  const int left = WarpAxis::kOne - 1 - fraction;
  const int bow = times_fraction(fraction, left);
  return line + scaled(before - tap(at - 1), times_fraction(bow, left)) +
         scaled(after - tap(at + 2), times_fraction(bow, fraction));
}

}  // namespace

Array run(const Warp& warp, const Array& in) {
  const ImageType type = type_of(in);
  const auto down = WarpAxis::down(warp, type.size);
  const auto across = WarpAxis::across(warp, type.size);
  const auto source = [&](int y, int x) {
    return std::pair(border_source(y, type.size.height, warp.border),
                     border_source(x, type.size.width, warp.border));
  };
  if (warp.filter == Filter::kNearest) {
    const auto round = [](int at) { return (at + WarpAxis::kOne / 2) >> WarpAxis::kBits; };
    const auto nearest = [&](int y, int x) {
      return source(round(down.at(y, x)), round(across.at(y, x)));
    };
    return gather(in, warp.size, nearest, warp.fill);
  }

  const Array fill = generate({{1, 1}, type.channels, type.dtype},
                              [&](int, int, int c) { return fill_of(warp.fill, c); });
  const auto tap = [&](int y, int x, int c) {
    const auto [in_y, in_x] = source(y, x);
    return in_y < 0 || in_x < 0 ? value_at(fill, 0, 0, c) : value_at(in, in_y, in_x, c);
  };
  return generate(output_type(warp, type), [&](int y, int x, int c) -> double {
    const auto sample = [&](auto widen) {
      return interpolate(warp.filter, down.at(y, x), [&](int row) {
        return interpolate(warp.filter, across.at(y, x),
                           [&](int column) { return widen(tap(row, column, c)); });
      });
    };
    if (type.dtype != DType::kUint8) return sample([](double value) { return value; });
    const int fine = sample([](double value) { return static_cast<int>(value) << kWarpValueBits; });
    return (fine + (1 << (kWarpValueBits - 1))) >> kWarpValueBits;
  });
}

}  // namespace feedline::reference
