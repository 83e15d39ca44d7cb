#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/reference/pixels.h"
#include "plan/arithmetic.h"

namespace feedline::reference {
namespace {

int byte_at(const Array& image, int y, int x, int c) {
  return image.data<uint8_t>()[index_of(type_of(image), y, x, c)];
}

double mean_gray(const Array& in) {
  const Array gray = run(Gray{1}, in);
  double sum = 0;
  for_each_value(type_of(gray), [&](int y, int x, int c) { sum += value_at(gray, y, x, c); });
  if (in.dtype() == DType::kUint8) return rounded_mean(static_cast<int64_t>(sum), gray.size());
  return sum / static_cast<double>(gray.size());
}

Array base_of(Blend::Base base, const Array& in) {
  if (base == Blend::Base::kGray) return run(Gray{3}, in);
  if (base == Blend::Base::kSmooth) return smooth(in);
  const double level = base == Blend::Base::kMeanGray ? mean_gray(in) : 0;
  return generate(type_of(in), [&](int, int, int) { return level; });
}

ByteTable table_for(Levels levels, const Histogram& histogram) {
  if (levels == Levels::kEqualize) return equalizing_table(histogram);
  int low = 0;
  int high = 255;
  while (histogram[low] == 0) ++low;
  while (histogram[high] == 0) --high;
  return stretching_table(low, high);
}

}  // namespace

Array run(const Lookup& lookup, const Array& in) {
  return generate(type_of(in),
                  [&](int y, int x, int c) { return lookup.table[byte_at(in, y, x, c)]; });
}

Array run(Levels levels, const Array& in) {
  std::vector<Histogram> histograms(type_of(in).channels);
  for_each_value(type_of(in), [&](int y, int x, int c) { ++histograms[c][byte_at(in, y, x, c)]; });
  std::vector<ByteTable> tables;
  tables.reserve(histograms.size());
  for (const Histogram& histogram : histograms) tables.push_back(table_for(levels, histogram));
  return generate(type_of(in),
                  [&](int y, int x, int c) { return tables[c][byte_at(in, y, x, c)]; });
}

Array run(const Blend& blend, const Array& in) {
  const Array bases = base_of(blend.base, in);
  return generate(type_of(in), [&](int y, int x, int c) -> double {
    if (in.dtype() == DType::kUint8) {
      return blend_byte(byte_at(bases, y, x, c), byte_at(in, y, x, c), blend.factor);
    }
    const double base = value_at(bases, y, x, c);
    const double blended =
        base + (value_at(in, y, x, c) - base) * blend.factor / (1 << Blend::kBits);
    return std::clamp(blended, 0.0, white_level(in.dtype()));
  });
}

// Angles are multiplied by the chroma, so that a full turn is six chromas and nothing is divided.
Array run(const Hue& hue, const Array& in) {
  return generate(type_of(in), [&](int y, int x, int c) {
    const double red = value_at(in, y, x, 0);
    const double green = value_at(in, y, x, 1);
    const double blue = value_at(in, y, x, 2);
    const double top = std::max({red, green, blue});
    const double chroma = top - std::min({red, green, blue});
    if (chroma == 0) return top;
    double angle = 4 * chroma + red - green;
    if (top == green) angle = 2 * chroma + blue - red;
    if (top == red) angle = green - blue;
    angle += in.dtype() == DType::kUint8 ? times_fraction(6 * static_cast<int>(chroma), hue.turn)
                                         : 6 * chroma * hue.turn / (1 << 15);
    // A channel has its maximum within a sixth of a turn of its own hue, and falls to its minimum
    // over the next sixth.
    const double distance = std::abs(std::remainder(angle - 2 * c * chroma, 6 * chroma));
    return top - std::clamp(distance - chroma, 0.0, chroma);
  });
}

Array run(const Gray& gray, const Array& in) {
  return generate(output_type(gray, type_of(in)), [&](int y, int x, int) -> double {
    if (type_of(in).channels == 1) return value_at(in, y, x, 0);
    if (in.dtype() == DType::kUint8) {
      return luma(byte_at(in, y, x, 0), byte_at(in, y, x, 1), byte_at(in, y, x, 2));
    }
    double sum = 0;
    for (int c = 0; c < 3; ++c) sum += kLumaWeights[c] * value_at(in, y, x, c);
    return sum / (1 << 16);
  });
}

Array run(const PickChannels& pick, const Array& in) {
  const ImageType type = output_type(pick, type_of(in));
  Array out = make_image(type.size, type.channels, type.dtype);
  for_each_value(type, [&](int y, int x, int c) {
    move_value(in, index_of(type_of(in), y, x, pick.sources[c]), out, index_of(type, y, x, c),
               dtype_size(type.dtype));
  });
  return out;
}

}  // namespace feedline::reference
