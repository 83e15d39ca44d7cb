#include <algorithm>

#include "backends/reference/pixels.h"
#include "plan/arithmetic.h"

namespace feedline::reference {
namespace {

// Filters vertically or horizontally. With `whole`, every product is rounded to an integer.
Array blur_along(const Array& in, bool down, const std::vector<int16_t>& weights, bool whole) {
  const Size size = type_of(in).size;
  return generate(type_of(in), [&](int y, int x, int c) {
    const auto tap = [&](int distance) {
      if (down)
        return value_at(in, border_source(y + distance, size.height, Border::kReflect), x, c);
      return value_at(in, y, border_source(x + distance, size.width, Border::kReflect), c);
    };
    double sum = tap(0);
    for (int distance = 1; distance <= std::ssize(weights); ++distance) {
      // The taps count by their difference from the centre, so that a flat area stays flat.
      const double difference = tap(-distance) + tap(distance) - 2 * tap(0);
      const int weight = weights[distance - 1];
      sum += whole ? times_fraction(static_cast<int>(difference), weight)
                   : difference * weight / (1 << 15);
    }
    return sum;
  });
}

}  // namespace

Array run(const Blur& blur, const Array& in) {
  const ImageType type = type_of(in);
  const bool bytes = type.dtype == DType::kUint8;
  Array fine = generate({type.size, type.channels, DType::kFloat64}, [&](int y, int x, int c) {
    return value_at(in, y, x, c) * (bytes ? 1 << kBlurValueBits : 1);
  });
  fine = blur_along(blur_along(fine, true, blur.down, bytes), false, blur.across, bytes);
  return generate(type, [&](int y, int x, int c) -> double {
    const double value = value_at(fine, y, x, c);
    if (!bytes) return value;
    return (static_cast<int>(value) + (1 << (kBlurValueBits - 1))) >> kBlurValueBits;
  });
}

Array run(const Morphology& morphology, const Array& in) {
  const Rect all = Rect::of(type_of(in).size);
  return generate(type_of(in), [&](int y, int x, int c) {
    const Rect box = reach(morphology, Rect::at(y, x, {1, 1})).overlap(all);
    double extreme = value_at(in, y, x, c);
    for (int row = box.y.begin; row < box.y.end; ++row) {
      for (int column = box.x.begin; column < box.x.end; ++column) {
        const double value = value_at(in, row, column, c);
        extreme = morphology.largest ? std::max(extreme, value) : std::min(extreme, value);
      }
    }
    return extreme;
  });
}

Array smooth(const Array& in) {
  const Size size = type_of(in).size;
  return generate(type_of(in), [&](int y, int x, int c) {
    if (!Rect::at(y - 1, x - 1, {3, 3}).within(size)) return value_at(in, y, x, c);
    double sum = 4 * value_at(in, y, x, c);
    for (int i = 0; i < 9; ++i) sum += value_at(in, y - 1 + i / 3, x - 1 + i % 3, c);
    return sum / 13;
  });
}

}  // namespace feedline::reference
