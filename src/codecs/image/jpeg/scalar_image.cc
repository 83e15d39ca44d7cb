#include "codecs/image/jpeg/scalar_image.h"

namespace feedline::jpeg {

ScalarImage::ScalarImage(Bytes file, const FlJpegHeader& header, int reduction)
    : parts_(header.component_count) {
  for (uint32_t c = 0; c < header.component_count; ++c) {
    const FlJpegComponent& shape = header.components[c];
    Part& part = parts_[c];
    part.plane = fl_jpeg_plane(&header, c, reduction);
    part.stride = header.mcus_across * shape.blocks_across * part.plane.block_side;
    part.samples.resize(size_t{part.stride} * header.mcus_down * shape.blocks_down *
                        part.plane.block_side);
    for (uint32_t k = 0; k < 64; ++k)
      part.quantizers[k] = fl_jpeg_quantizer(file.data(), &shape, k);
  }
}

void ScalarImage::dequantize(uint32_t component, std::array<int16_t, 64>& block) const {
  for (uint32_t k = 0; k < 64; ++k) {
    int16_t& value = block[fl_jpeg_unzigzag(k)];
    value = static_cast<int16_t>(value * parts_[component].quantizers[k]);
  }
}

void ScalarImage::add_block(uint32_t component, size_t row, size_t column,
                            std::array<int16_t, 64> block) {
  Part& part = parts_[component];
  const uint32_t side = part.plane.block_side;
  fl_jpeg_idct(block.data(), side, &part.samples[(row * part.stride + column) * side], part.stride);
}

uint8_t ScalarImage::Part::at(uint32_t y, uint32_t x) const {
  const size_t near = y / plane.stretch_y;
  const size_t far = fl_jpeg_far_sample(y, plane.stretch_y, plane.height, plane.smooth);
  return fl_jpeg_upsample(&plane, &samples[near * stride], &samples[far * stride], x, y);
}

Array ScalarImage::pixels() const {
  const Size size = checked_size(parts_[0].plane.height, parts_[0].plane.width);
  Array image = make_image(size, static_cast<int>(parts_.size()));
  auto* out = image.data<uint8_t>();
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x, out += parts_.size()) {
      *out = parts_[0].at(y, x);
      if (parts_.size() == 3) fl_jpeg_to_rgb(*out, parts_[1].at(y, x), parts_[2].at(y, x), out);
    }
  }
  return image;
}

}  // namespace feedline::jpeg
