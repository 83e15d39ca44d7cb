#include "codecs/image/jpeg/encoder.h"

#include <cstdlib>

#include "codecs/image/jpeg/libjpeg.h"
#include "core/fail.h"

namespace feedline::jpeg {

Array encode(const Array& image, const EncodeOptions& options) {
  const Shape& shape = image.shape();
  if (image.dtype() != DType::kUint8 || shape.size() != 3 || (shape[2] != 1 && shape[2] != 3)) {
    throw ConfigError("only a gray or RGB uint8 image can be saved as a JPEG");
  }
  ErrorTrap trap;
  jpeg_compress_struct info{};
  info.err = &trap.manager;
  unsigned char* bytes = nullptr;
  unsigned long size = 0;

  const bool succeeded = trap.attempt([&] {
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &bytes, &size);
    info.image_height = shape[0];
    info.image_width = shape[1];
    info.input_components = static_cast<int>(shape[2]);
    info.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, options.quality, FALSE);
    info.comp_info[0].h_samp_factor = options.subsample_x;
    info.comp_info[0].v_samp_factor = options.subsample_y;
    info.optimize_coding = static_cast<boolean>(options.optimize);
    info.restart_interval = options.restart_interval;
    if (options.progressive) jpeg_simple_progression(&info);
    jpeg_start_compress(&info, TRUE);
    while (info.next_scanline < info.image_height) {
      JSAMPROW row = image.data<uint8_t>() + info.next_scanline * shape[1] * shape[2];
      jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
  });
  // If the buffer moved before an error, only this call updates the pointer to it.
  if (!succeeded && bytes != nullptr) info.dest->term_destination(&info);
  jpeg_destroy_compress(&info);
  const std::shared_ptr<void> memory(bytes, std::free);
  if (!succeeded) fail<ConfigError>("cannot save the JPEG: {}", trap.message.data());
  return {DType::kUint8, {static_cast<int64_t>(size)}, memory};
}

}  // namespace feedline::jpeg
