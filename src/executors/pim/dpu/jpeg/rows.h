#pragma once

#include "executors/pim/dpu/parameters/jpeg.h"
#include "executors/pim/dpu/row_buffers.h"

// Converts planes of samples to rows of RGB, exactly as fl_jpeg_upsample and fl_jpeg_to_rgb do.

/// What a chroma sample adds to luma.
typedef struct {
  int32_t green;  ///< The term for green, with 16 fractional bits.
  int32_t own;    ///< The term for blue if the sample is Cb, or for red if it is Cr.
} FlTint;

typedef struct {
  FlTint cb[256];
  FlTint cr[256];
} FlTints;

/// Fills the tables. All tasklets must call it, and pass a barrier before they use the tables.
FL_SELDOM void fl_prepare_tints(FlTints* tints) {
  for (int32_t sample = (int32_t)me(); sample < 256; sample += NR_TASKLETS) {
    const int32_t value = sample - 128;
    tints->cb[sample] = (FlTint){-22554 * value + 32768, (116130 * value + 32768) >> 16};
    tints->cr[sample] = (FlTint){-46802 * value, (91881 * value + 32768) >> 16};
  }
}

/// Converts YCbCr to RGB in place. It rounds `count` up to a multiple of 2.
FL_OUT_OF_LINE void fl_to_rgb(const FlTints* tints, uint8_t* pixel, int32_t count) {
  const FlTint* blues = tints->cb;
  const FlTint* reds = tints->cr;
  FL_PIN(reds);
  for (const uint8_t* end = pixel + count; pixel < end; pixel += 2) {
#pragma GCC unroll 2
    for (uint32_t x = 0; x < 2; ++x) {
      const int32_t luma = pixel[x];
      const FlTint cb = blues[pixel[x + FL_ROW_BYTES]];
      const FlTint cr = reds[pixel[x + 2 * FL_ROW_BYTES]];
      pixel[x] = fl_to_byte(luma + cr.own);
      pixel[x + FL_ROW_BYTES] = fl_to_byte(luma + ((cb.green + cr.green) >> 16));
      pixel[x + 2 * FL_ROW_BYTES] = fl_to_byte(luma + cb.own);
    }
  }
}

/// Upsamples `count` samples to two pixels each. It also reads one sample on either side.
FL_INLINE void fl_stretch_across(const uint8_t* near, const uint8_t* far, int32_t count,
                                 uint32_t even_rounding, uint32_t odd_rounding, uint8_t* out) {
  uint32_t before = 3U * near[-1] + far[-1];
  uint32_t own = 3U * near[0] + far[0];
  for (const uint8_t* end = near + count; near != end; out += 2) {
    const uint32_t after = 3U * *++near + *++far;
    out[0] = (uint8_t)((3 * own + before + even_rounding) >> 4);
    out[1] = (uint8_t)((3 * own + after + odd_rounding) >> 4);
    before = own;
    own = after;
  }
}

/// Reads the samples `x` of a row and one more on each side, repeating the edge where there is
/// none. Returns a pointer to the first sample of `x`.
FL_OUT_OF_LINE const uint8_t* fl_read_with_neighbours(uint32_t row, FlSpan x, int32_t width,
                                                      uint8_t* buffer) {
  const int32_t begin = fl_max(x.begin - 1, 0);
  const int32_t end = fl_min(x.end + 1, width);
  uint8_t* first = fl_read_unaligned(row + begin, buffer + 8, end - begin) + (x.begin - begin);
  if (x.begin == 0) first[-1] = first[0];
  if (x.end == width) first[fl_length(x)] = first[fl_length(x) - 1];
  return first;
}

/// Writes a chroma component's values at the pixels `x` of row `y` to `plane`. `x.begin` must be
/// even.
FL_OUT_OF_LINE void fl_upsample(const FlJpegPlane* chroma, const FlJpegSamples* samples, uint32_t y,
                                FlSpan x, uint8_t* plane, uint8_t* spare) {
  const uint32_t start = fl_job.scratch + samples->place;
  const uint32_t near_row = start + (chroma->stretch_y == 2 ? y / 2 : y) * samples->pitch;
  uint32_t far_row = near_row;
  if (chroma->stretch_y == 2) {
    far_row = start + fl_jpeg_far_sample(y, 2, chroma->height, chroma->smooth) * samples->pitch;
  }
  if (chroma->stretch_x == 1) {
    uint8_t* near = fl_read_unaligned(near_row + x.begin, plane, fl_length(x));
    if (chroma->stretch_y == 1) return;
    const uint8_t* far = fl_read_unaligned(far_row + x.begin, spare, fl_length(x));
    const uint32_t rounding = fl_jpeg_upsample_rounding(chroma, 0, y) / 4;
    for (const uint8_t* end = near + fl_length(x); near != end; ++near, ++far) {
      *near = (uint8_t)((3U * *near + *far + rounding) >> 2);
    }
    return;
  }
  const FlSpan halved = {x.begin >> 1, (x.end + 1) >> 1};
  const int32_t width = (int32_t)chroma->width;
  const uint8_t* near = fl_read_with_neighbours(near_row, halved, width, spare);
  uint8_t* out = plane + (x.begin & 7);
  if (!chroma->smooth) {
    for (int32_t i = 0; i < fl_length(x); ++i) out[i] = near[i / 2];
    return;
  }
  const uint8_t* far =
      fl_read_with_neighbours(far_row, halved, width, spare + 3 * FL_STRIP_OUTPUTS / 2);
  fl_stretch_across(near, far, fl_length(halved), fl_jpeg_upsample_rounding(chroma, 0, y),
                    fl_jpeg_upsample_rounding(chroma, 1, y), out);
}

/// An FlRowSource of the window's gray or RGB pixels.
FL_INLINE uint8_t* fl_jpeg_row(const FlJpegWindow* window, const FlTints* tints, int32_t y,
                               FlSpan x, FlRowBuffers* buffers) {
  y += window->y.begin;
  const int32_t first = window->x.begin + x.begin;
  const FlSpan even = {first & ~1, window->x.begin + x.end};
  const FlJpegSamples* luma = window->samples;
  uint8_t* pixels = fl_read_unaligned(fl_job.scratch + luma->place + y * luma->pitch + even.begin,
                                      buffers->planes, fl_length(even));
  if (window->components == 3) {
    for (uint32_t c = 1; c < 3; ++c) {
      fl_upsample(&window->chroma, &window->samples[c], y, even, buffers->planes + c * FL_ROW_BYTES,
                  buffers->spare);
    }
    fl_to_rgb(tints, pixels, fl_length(even));
  }
  return pixels + (first & 1);
}
