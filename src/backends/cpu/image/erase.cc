#include "backends/cpu/image/erase.h"

#include "core/element.h"
#include "plan/arithmetic.h"

namespace feedline::cpu {
namespace {

// `Word` is any type with the size of one element.
template <typename Word>
void erase_words(const Erase& erase, const ImageType& type, Layout layout, const Array& image) {
  const bool planar = layout == Layout::kCHW;
  const int64_t step = planar ? 1 : type.channels;
  const int width = erase.region.x.length();
  int64_t index = 0;
  for (int64_t c = 0; c < type.channels; ++c) {
    Word fill{};
    store_element(&fill, type.dtype, 0, fill_of(erase.fill, static_cast<int>(c)));
    for (int64_t y = erase.region.y.begin; y < erase.region.y.end; ++y, index += width) {
      const int64_t pixel = y * type.size.width + erase.region.x.begin;
      Word* row = image.data<Word>() + (planar ? c * type.size.area() + pixel : pixel * step + c);
      if (!erase.noise) {
        for (int x = 0; x < width; ++x) row[x * step] = fill;
      } else if constexpr (std::is_same_v<Word, float>) {
        for (int x = 0; x < width; ++x) row[x * step] = noise_value(*erase.noise, index + x);
      } else {
        for (int x = 0; x < width; ++x) {
          store_element(row, type.dtype, x * step, noise_value(*erase.noise, index + x));
        }
      }
    }
  }
}

}  // namespace

void erase_in_place(const Erase& erase, const ImageType& type, Layout layout, const Array& image) {
  const size_t bytes = dtype_size(type.dtype);
  if (type.dtype == DType::kFloat32) {
    erase_words<float>(erase, type, layout, image);
  } else if (type.dtype == DType::kFloat64) {
    erase_words<double>(erase, type, layout, image);
  } else if (bytes == 8) {
    erase_words<uint64_t>(erase, type, layout, image);
  } else if (bytes == 4) {
    erase_words<uint32_t>(erase, type, layout, image);
  } else if (bytes == 2) {
    erase_words<uint16_t>(erase, type, layout, image);
  } else {
    erase_words<uint8_t>(erase, type, layout, image);
  }
}

}  // namespace feedline::cpu
