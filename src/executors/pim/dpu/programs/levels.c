// Measures the whole image, makes a table for each channel from that, and looks each byte up.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/parameters/color.h"
#include "executors/pim/dpu/pixels.h"

enum { CHUNK = 512 };

static FlLevels levels;
static uint8_t tables[4][256];
static uint32_t gray_sums[NR_TASKLETS];
static uint32_t histograms[NR_TASKLETS][256];
static __dma_aligned uint8_t buffers[NR_TASKLETS][3 * CHUNK];

FL_INLINE uint32_t gray_of(const uint8_t* pixel, bool is_rgb) {
  return is_rgb ? fl_luma(pixel[0], pixel[CHUNK], pixel[2 * CHUNK]) : pixel[0];
}

FL_INLINE uint32_t sum_gray(const uint8_t* pixel, int32_t count, bool is_rgb) {
  uint32_t sum = 0;
  for (const uint8_t* end = pixel + (count & ~3); pixel != end; pixel += 4) {
#pragma GCC unroll 4
    for (int32_t i = 0; i < 4; ++i) sum += gray_of(pixel + i, is_rgb);
  }
  for (int32_t i = 0; i < (count & 3); ++i) sum += gray_of(pixel + i, is_rgb);
  return sum;
}

FL_INLINE void count_values(const uint8_t* in, int32_t count, uint32_t* histogram) {
  for (const uint8_t* end = in + (count & ~7); in != end; in += 8) {
#pragma GCC unroll 8
    for (int32_t i = 0; i < 8; ++i) ++histogram[in[i]];
  }
  for (int32_t i = 0; i < (count & 7); ++i) ++histogram[in[i]];
}

/// Adds this tasklet's rows to its histogram of `channel`, or for contrast to its sum of gray.
FL_OUT_OF_LINE void measure(uint32_t channel) {
  const FlImage in = fl_input(&levels.windows);
  const int32_t width = levels.windows.x.extent;
  uint8_t* pixels = buffers[me()];
  for (int32_t y = (int32_t)me(); y < levels.windows.y.extent; y += NR_TASKLETS) {
    const uint32_t row = fl_row_place(&in, channel, y);
    for (int32_t left = 0; left < width; left += CHUNK) {
      const int32_t count = fl_min(CHUNK, width - left);
      fl_read(row + left, pixels, count);
      if (levels.change != FL_LEVELS_CONTRAST) {
        count_values(pixels, count, histograms[me()]);
      } else if (levels.windows.channels == 1) {
        gray_sums[me()] += sum_gray(pixels, count, false);
      } else {
        fl_read(row + left + in.plane_bytes, pixels + CHUNK, count);
        fl_read(row + left + 2 * in.plane_bytes, pixels + 2 * CHUNK, count);
        gray_sums[me()] += sum_gray(pixels, count, true);
      }
    }
  }
}

static uint32_t area(void) { return levels.windows.y.extent * levels.windows.x.extent; }

static void make_contrast_tables(void) {
  gray_sums[me()] = 0;
  measure(0);
  fl_wait_for_all();
  uint32_t sum = 0;
  for (uint32_t i = 0; i < NR_TASKLETS; ++i) sum += gray_sums[i];
  const int32_t mean = (int32_t)((2 * sum + area()) / (2 * area()));
  for (int32_t value = (int32_t)me(); value < 256; value += NR_TASKLETS) {
    const uint8_t blended = fl_to_byte(mean + ((value - mean) * levels.factor >> 16));
    for (uint32_t c = 0; c < 3; ++c) tables[c][value] = blended;
  }
}

/// Computes the lookup table from the histogram. Each tasklet computes one run of its values.
static void make_table(const uint32_t* histogram, uint8_t* table) {
  enum { RUN = 256 / NR_TASKLETS };
  int32_t low = 0;
  int32_t high = 255;
  while (histogram[low] == 0) ++low;
  while (histogram[high] == 0) --high;
  const bool stretches = levels.change == FL_LEVELS_STRETCH;
  const uint32_t divisor =
      stretches ? (uint32_t)(high - low) : (area() - histogram[high]) / opaque(255);
  const int32_t first = (int32_t)me() * RUN;
  uint32_t darker = divisor / 2;
  for (int32_t value = low; value < first; ++value) darker += histogram[value];
  for (int32_t value = first; value < first + RUN; darker += histogram[value++]) {
    const uint32_t dividend = stretches ? (uint32_t)fl_max(value - low, 0) * 255 : darker;
    table[value] = fl_to_byte(divisor == 0 ? value : (int32_t)(dividend / divisor));
  }
}

static void make_histogram_tables(void) {
  for (int32_t c = 0; c < levels.windows.channels; ++c) {
    for (uint32_t value = 0; value < 256; ++value) histograms[me()][value] = 0;
    measure(c);
    fl_wait_for_all();
    for (uint32_t value = me(); value < 256; value += NR_TASKLETS) {
      uint32_t total = 0;
      for (uint32_t i = 0; i < NR_TASKLETS; ++i) total += histograms[i][value];
      histograms[0][value] = total;
    }
    fl_wait_for_all();
    make_table(histograms[0], tables[c]);
    fl_wait_for_all();
  }
}

FL_OUT_OF_LINE void look_up(const FlPiece* piece) {
  const int32_t count = fl_length(piece->x);
  const uint8_t* table = tables[piece->channel];
  uint8_t* buffer = buffers[me()];
  const uint8_t* in =
      fl_read_unaligned(fl_place_of(piece, piece->y, piece->x.begin), buffer, count);
  for (uint8_t* out = buffer; out < buffer + count; in += 8, out += 8) {
#pragma GCC unroll 8
    for (int32_t i = 0; i < 8; ++i) out[i] = table[in[i]];
  }
  fl_write(buffer, piece->to, count);
}

static void run(void) {
  if (levels.change == FL_LEVELS_CONTRAST) {
    make_contrast_tables();
  } else {
    make_histogram_tables();
  }
  fl_wait_for_all();
  fl_for_pieces(&levels.windows, levels.windows.channels, 2 * CHUNK, look_up);
}

int main(void) { return fl_run_jobs(&levels, sizeof levels, run); }
