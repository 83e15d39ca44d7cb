#include "backends/reference/reference.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/element.h"
#include "plan/resample_axis.h"

namespace feedline::reference {
namespace {

ImageType type_of(const Array& image) {
  const Shape& shape = image.shape();
  return {{static_cast<int>(shape[0]), static_cast<int>(shape[1])},
          static_cast<int>(shape[2]),
          image.dtype()};
}

int64_t index_of(const ImageType& type, int64_t y, int64_t x, int64_t c,
                 Layout layout = Layout::kHWC) {
  if (layout == Layout::kCHW) return (c * type.size.height + y) * type.size.width + x;
  return (y * type.size.width + x) * type.channels + c;
}

template <typename Visitor>
void for_each_value(const ImageType& type, Visitor visit) {
  for (int y = 0; y < type.size.height; ++y) {
    for (int x = 0; x < type.size.width; ++x) {
      for (int c = 0; c < type.channels; ++c) visit(y, x, c);
    }
  }
}

void move_value(const Array& in, int64_t from, const Array& out, int64_t to, size_t bytes) {
  std::memcpy(out.data<char>() + to * bytes, in.data<char>() + from * bytes, bytes);
}

void change_layout(const ImageType& type, const Array& in, Layout from, const Array& out,
                   Layout to) {
  const size_t bytes = dtype_size(type.dtype);
  for_each_value(type, [&](int y, int x, int c) {
    move_value(in, index_of(type, y, x, c, from), out, index_of(type, y, x, c, to), bytes);
  });
}

// Output (y, x) takes the input pixel at `source(y, x)`, or the fill where that is negative.
template <typename Source>
Array gather(const Array& in, Size size, Source source, const Copy& fills = {}) {
  const ImageType from = type_of(in);
  const ImageType to{size, from.channels, from.dtype};
  const size_t bytes = dtype_size(from.dtype);
  Array out = make_image(size, to.channels, to.dtype);
  for_each_value(to, [&](int y, int x, int c) {
    const auto [in_y, in_x] = source(y, x);
    if (in_y < 0 || in_x < 0) {
      store_element(out.data(), to.dtype, index_of(to, y, x, c), fills.fill_of(c));
    } else {
      move_value(in, index_of(from, in_y, in_x, c), out, index_of(to, y, x, c), bytes);
    }
  });
  return out;
}

Array run(const Copy& copy, const Array& in) {
  const auto down = CopyAxis::down(copy, type_of(in).size);
  const auto across = CopyAxis::across(copy, type_of(in).size);
  const auto source = [&](int y, int x) { return std::pair(down.source(y), across.source(x)); };
  return gather(in, copy.region.size(), source, copy);
}

Array run(const Transpose& transpose, const Array& in) {
  return gather(in, output_type(transpose, type_of(in)).size,
                [](int y, int x) { return std::pair(x, y); });
}

// Resamples dimension 0 (down) or 1 (across) to `extent`.
Array resample_along(const Array& in, int dimension, int extent, const ResampleAxis& axis) {
  Shape shape = in.shape();
  const int64_t in_extent = std::exchange(shape[dimension], extent);
  const int64_t lines = dimension == 0 ? 1 : shape[0];
  const int64_t stride = dimension == 0 ? shape[1] * shape[2] : shape[2];
  Array out(in.dtype(), shape);
  for (int at = 0; at < extent; ++at) {
    const Span taps = axis.taps(at);
    std::vector<double> weights(taps.length());
    std::vector<int16_t> fixed(taps.length());
    axis.weights(at, weights);
    ResampleAxis::quantize(weights, fixed.data());
    for (int64_t i = 0; i < lines * stride; ++i) {
      const int64_t from = (i / stride * in_extent + taps.begin) * stride + i % stride;
      const int64_t to = (i / stride * extent + at) * stride + i % stride;
      if (in.dtype() == DType::kUint8) {
        int sum = 1 << (kWeightBits - 1);
        for (int k = 0; k < taps.length(); ++k) {
          sum += fixed[k] * in.data<uint8_t>()[from + k * stride];
        }
        out.data<uint8_t>()[to] = std::clamp(sum >> kWeightBits, 0, 255);
      } else {
        double sum = 0;
        for (int k = 0; k < taps.length(); ++k) {
          sum += weights[k] * load_element(in.data(), in.dtype(), from + k * stride);
        }
        store_element(out.data(), out.dtype(), to, sum);
      }
    }
  }
  return out;
}

Array run(const Resample& resample, const Array& in) {
  const auto down = ResampleAxis::down(resample, type_of(in).size);
  const auto across = ResampleAxis::across(resample, type_of(in).size);
  if (resample.filter == Filter::kNearest) {
    return gather(in, resample.size, [&](int y, int x) {
      return std::pair(down.taps(y).begin, across.taps(x).begin);
    });
  }
  const Array narrowed = resample_along(in, 1, resample.size.width, across);
  return resample_along(narrowed, 0, resample.size.height, down);
}

template <typename Function>
Array map_values(const Array& in, DType dtype, Function function) {
  Array out(dtype, in.shape());
  const int64_t channels = in.shape()[2];
  for (int64_t i = 0, count = in.size(); i < count; ++i) {
    const auto value = static_cast<float>(load_element(in.data(), in.dtype(), i));
    store_element(out.data(), dtype, i, function(value, i % channels));
  }
  return out;
}

Array run(const Convert& convert, const Array& in) {
  const auto from = static_cast<float>(white_level(in.dtype()));
  const auto to = static_cast<float>(white_level(convert.dtype));
  return map_values(in, convert.dtype, [&](float value, int64_t) { return value / from * to; });
}

Array run(const Normalize& normalize, const Array& in) {
  return map_values(in, in.dtype(), [&](float value, int64_t c) {
    return (value - normalize.mean[c]) / normalize.deviation[c];
  });
}

}  // namespace

Array apply(const Primitive& primitive, const Array& image) {
  return std::visit([&](const auto& which) { return run(which, image); }, primitive);
}

void run_steps(Array image, std::span<const Step> steps, Layout layout, const Array& out) {
  for (const Step& step : steps) image = reference::apply(step.primitive, image);
  change_layout(type_of(image), image, Layout::kHWC, out, layout);
}

void ReferenceBackend::run(const Chain& chain, const Array& out) {
  const ImageType& type = chain.origin_type();
  Array image;
  if (const auto& header = chain.header()) {
    image = decode_image(chain.origin().bytes(), *header, type.channels, type.dtype);
  } else {
    image = make_image(type.size, type.channels, type.dtype);
    change_layout(type, chain.origin(), chain.origin_layout(), image, Layout::kHWC);
  }
  run_steps(std::move(image), chain.steps(), chain.layout(), out);
}

}  // namespace feedline::reference
