// Uses all of the portable JPEG code as another device would. test_portable.py builds it as
// freestanding C11, and as CUDA.

#include "codecs/image/jpeg/portable/entropy.h"
#include "codecs/image/jpeg/portable/pixels.h"

// The colour of the top left pixel as 0xRRGGBB, or -1 if the file is not in colour or not ours.
FL_JPEG_FUNCTION int32_t decode_first_pixel(const uint8_t* file, uint32_t bytes) {
  FlJpegHeader header;
  if (!fl_jpeg_read_header(file, bytes, &header) || header.component_count != 3 ||
      fl_jpeg_index_layout(&header).entries == 0) {
    return -1;
  }
  uint8_t index[FL_JPEG_ENTRY_BYTES];
  FlJpegEntry entry = {8 * header.scan, {0}};
  fl_jpeg_store_entry(index, 0, &entry);
  entry = fl_jpeg_load_entry(index, 0);
  FlJpegReader reader;
  fl_jpeg_enter(&reader, file, bytes, &entry);

  uint8_t values[3] = {0};
  for (uint32_t c = 0; c < 3; ++c) {
    const FlJpegComponent* component = &header.components[c];
    FlJpegHuffman dc;
    FlJpegHuffman ac;
    uint16_t quantizers[64];
    fl_jpeg_make_huffman(file + component->dc_table, &dc);
    fl_jpeg_make_huffman(file + component->ac_table, &ac);
    for (uint32_t k = 0; k < 64; ++k)
      quantizers[k] = (uint16_t)fl_jpeg_quantizer(file, component, k);
    for (int i = 0; i < component->blocks_across * component->blocks_down; ++i) {
      int16_t block[64];
      uint8_t samples[64];
      fl_jpeg_read_block(&reader, c, &dc, &ac, quantizers, block);
      fl_jpeg_idct(block, 8, samples, 8);
      const FlJpegPlane plane = fl_jpeg_plane(&header, c, 1);
      if (i == 0) values[c] = fl_jpeg_upsample(&plane, samples, samples, 0, 0);
    }
  }
  fl_jpeg_restart(&reader);
  uint8_t rgb[3];
  fl_jpeg_to_rgb(values[0], values[1], values[2], rgb);
  return rgb[0] << 16 | rgb[1] << 8 | rgb[2];
}

// The test defines this as __global__ for CUDA.
#ifndef ENTRY_POINT
#define ENTRY_POINT
#endif
ENTRY_POINT void first_pixel(const uint8_t* file, uint32_t bytes, int32_t* color) {
  *color = decode_first_pixel(file, bytes);
}
