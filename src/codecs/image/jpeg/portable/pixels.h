#pragma once

#include "codecs/image/jpeg/portable/header.h"

// Converts coefficients to RGB. This gives the bytes of libjpeg-turbo's accurate IDCT, smooth
// upsampling and colour conversion, and defines the result where its IDCT overflows.

/// One component's samples, when the image is decoded at 1 / `reduction` of its size.
typedef struct FlJpegPlane {
  uint32_t block_side;  ///< 8, 4, 2 or 1.
  uint32_t width;
  uint32_t height;
  uint32_t stretch_x;  ///< Pixels for each sample: 1 or 2.
  uint32_t stretch_y;
  bool smooth;  ///< Whether stretching interpolates, or only repeats.
} FlJpegPlane;

FL_JPEG_FUNCTION FlJpegPlane fl_jpeg_plane(const FlJpegHeader* header, uint32_t component,
                                           uint32_t reduction) {
  const FlJpegComponent* luma = &header->components[0];
  const FlJpegComponent* part = &header->components[component];
  FlJpegPlane plane;
  plane.block_side = 8 / reduction;
  plane.stretch_x = luma->blocks_across / part->blocks_across;
  plane.stretch_y = luma->blocks_down / part->blocks_down;
  if (reduction > 1 && plane.stretch_x == 2 && plane.stretch_y == 2) {
    plane.block_side *= 2;  // Reducing chroma less replaces upsampling it.
    plane.stretch_x = plane.stretch_y = 1;
  }
  plane.width = fl_jpeg_divide_up(header->width, reduction * plane.stretch_x);
  plane.height = fl_jpeg_divide_up(header->height, reduction * plane.stretch_y);
  plane.smooth = reduction < 8 && (plane.stretch_x == 1 || plane.width > 2);
  return plane;
}

/// The weight of frequency `k` in output `at` of a transform to `side` samples, for the first half
/// of the outputs. The other half mirrors it, with the odd frequencies negated.
FL_JPEG_FUNCTION int32_t fl_jpeg_idct_weight(uint32_t side, uint32_t at, uint32_t k) {
  static const int32_t weights[7][8] = {
      {32768, 29692, 0, -10426, 0, 6967, 0, -5906},         // To 2 samples.
      {16384, 20995, 15137, 7373, 0, -4926, -6270, -4176},  // To 4.
      {16384, 8697, -15137, -17799, 0, 11893, 6270, -1730},
      {8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260},  // To 8.
      {8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436},
      {8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633},
      {8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363}};
  return weights[side / 2 - 1 + at][k];
}

/// Returns how many bits the first pass drops. The second drops 7 more.
FL_JPEG_FUNCTION uint32_t fl_jpeg_idct_shift(uint32_t side) { return 13 - side / 4; }

/// Runs one pass of the IDCT over 8 values that are `stride` apart. Sums wrap at 32 bits.
FL_JPEG_FUNCTION void fl_jpeg_idct_pass(const int16_t* in, uint32_t stride, uint32_t side,
                                        uint32_t bias, uint32_t shift, int32_t out[8]) {
  for (uint32_t at = 0; at < side / 2; ++at) {
    uint32_t sums[2] = {bias + (1U << (shift - 1)), 0};
    for (uint32_t k = 0; k < 8; ++k) {
      sums[k % 2] += (uint32_t)(in[k * stride] * fl_jpeg_idct_weight(side, at, k));
    }
    out[at] = (int32_t)(sums[0] + sums[1]) >> shift;
    out[side - 1 - at] = (int32_t)(sums[0] - sums[1]) >> shift;
  }
}

FL_JPEG_FUNCTION uint8_t fl_jpeg_block_mean(int16_t dc) {
  return (uint8_t)fl_jpeg_clamp(((dc + 4) >> 3) + 128, 0, 255);
}

/// Writes `side` rows of `side` samples. `block` is dequantized, and is overwritten.
FL_JPEG_FUNCTION void fl_jpeg_idct(int16_t block[64], uint32_t side, uint8_t* out,
                                   uint32_t row_stride) {
  if (side == 1) {
    *out = fl_jpeg_block_mean(block[0]);
    return;
  }
  const uint32_t shift = fl_jpeg_idct_shift(side);
  int32_t line[8];
  for (uint32_t x = 0; x < 8; ++x) {
    fl_jpeg_idct_pass(block + x, 8, side, 0, shift, line);
    for (uint32_t y = 0; y < side; ++y) {
      block[8 * y + x] = (int16_t)fl_jpeg_clamp(line[y], INT16_MIN, INT16_MAX);
    }
  }
  for (uint32_t y = 0; y < side; ++y, out += row_stride) {
    fl_jpeg_idct_pass(block + 8 * y, 1, side, 128U << (shift + 7), shift + 7, line);
    for (uint32_t x = 0; x < side; ++x) out[x] = (uint8_t)fl_jpeg_clamp(line[x], 0, 255);
  }
}

/// Returns the second nearest sample to pixel `at` along an axis. The nearest is at / stretch.
FL_JPEG_FUNCTION uint32_t fl_jpeg_far_sample(uint32_t at, uint32_t stretch, uint32_t samples,
                                             bool smooth) {
  if (stretch == 1 || !smooth) return at / stretch;
  return (uint32_t)fl_jpeg_clamp((int32_t)(at / 2 + 2 * (at % 2)) - 1, 0, (int32_t)samples - 1);
}

/// Returns what upsampling adds before it drops 4 bits. It alternates, so that it has no bias.
FL_JPEG_FUNCTION uint32_t fl_jpeg_upsample_rounding(const FlJpegPlane* plane, uint32_t x,
                                                    uint32_t y) {
  if (plane->stretch_x == 2 && plane->stretch_y == 2) return 8 - x % 2;
  return 4 + 4 * ((plane->stretch_x == 2 ? x : y) % 2);
}

/// Returns a component's value at pixel (x, y), from its nearest and second nearest rows of
/// samples.
FL_JPEG_FUNCTION uint8_t fl_jpeg_upsample(const FlJpegPlane* plane, const uint8_t* near_row,
                                          const uint8_t* far_row, uint32_t x, uint32_t y) {
  const uint32_t near_x = x / plane->stretch_x;
  const uint32_t far_x = fl_jpeg_far_sample(x, plane->stretch_x, plane->width, plane->smooth);
  const uint32_t sum =
      9U * near_row[near_x] + 3U * (near_row[far_x] + far_row[near_x]) + far_row[far_x];
  return (uint8_t)((sum + fl_jpeg_upsample_rounding(plane, x, y)) >> 4);
}

FL_JPEG_FUNCTION void fl_jpeg_to_rgb(int32_t y, int32_t cb, int32_t cr, uint8_t rgb[3]) {
  cb -= 128;
  cr -= 128;
  rgb[0] = (uint8_t)fl_jpeg_clamp(y + ((91881 * cr + 32768) >> 16), 0, 255);
  rgb[1] = (uint8_t)fl_jpeg_clamp(y + ((-22554 * cb - 46802 * cr + 32768) >> 16), 0, 255);
  rgb[2] = (uint8_t)fl_jpeg_clamp(y + ((116130 * cb + 32768) >> 16), 0, 255);
}
