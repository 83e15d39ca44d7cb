#include "backends/reference/pixels.h"
#include "plan/arithmetic.h"

namespace feedline::reference {
namespace {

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

}  // namespace

Array run(const Convert& convert, const Array& in) {
  if (!convert.keep_white) return cast(in, convert.dtype);
  const auto from = static_cast<float>(white_level(in.dtype()));
  const auto to = static_cast<float>(white_level(convert.dtype));
  return map_values(in, convert.dtype, [&](float value, int64_t) { return value / from * to; });
}

Array run(const Normalize& normalize, const Array& in) {
  return map_values(in, in.dtype(), [&](float value, int64_t c) {
    return (value - normalize.mean[c]) / normalize.deviation[c];
  });
}

Array run(const Erase& erase, const Array& in) {
  const ImageType patch{erase.region.size(), type_of(in).channels, in.dtype()};
  Array out = in.clone();
  for_each_value(patch, [&](int y, int x, int c) {
    const double value = erase.noise
                             ? noise_value(*erase.noise, index_of(patch, y, x, c, Layout::kCHW))
                             : fill_of(erase.fill, c);
    const int64_t at = index_of(type_of(in), erase.region.y.begin + y, erase.region.x.begin + x, c);
    store_element(out.data(), out.dtype(), at, value);
  });
  return out;
}

}  // namespace feedline::reference
