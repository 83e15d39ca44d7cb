#pragma once

#include "executors/pim/dpu/resample/across.h"

// The second, vertical pass of a resampling. The tasklets take the output's rows in turn.

enum { FL_DOWN_CHUNK = 256, FL_DOWN_ROWS_BYTES = 8 * FL_MAX_TAPS_DOWN };

typedef struct FL_DMA_ALIGNED {
  /// A chunk of each tap's row. The more taps there are, the shorter the chunks are.
  uint8_t rows[FL_DOWN_ROWS_BYTES];
  uint8_t out[FL_DOWN_CHUNK];
  uint16_t taps[FL_MAX_TAPS_DOWN + 4];
} FlDownBuffers;

typedef struct {
  FlDownBuffers buffers[NR_TASKLETS];
} FlDownMemory;

FL_INLINE void fl_add_four(FlSum sums[4], int32_t weight, const uint8_t* in) {
  const uint32_t bytes = *(const FlWord*)in;
  sums[0] = fl_add_first(sums[0], weight, bytes);
  sums[1] = fl_add_second(sums[1], weight, bytes);
  sums[2] = fl_add_first(sums[2], weight, bytes >> 16);
  sums[3] = fl_add_second(sums[3], weight, bytes >> 16);
}

/// Computes the weighted sum of `count` rows. The first `fixed` weights, up to 3, stay in
/// registers, and a loop handles the rest. It rounds `width` up to a multiple of 4.
FL_INLINE void fl_mix_rows(const int16_t* weights, uint32_t fixed, uint32_t count,
                           const uint8_t* rows, uint32_t stride, uint8_t* out, int32_t width) {
  const int32_t kept[3] = {weights[0], weights[fixed > 1 ? 1 : 0], weights[fixed > 2 ? 2 : 0]};
  const uint8_t* const end = out + width;
  do {
    FlSum sums[4] = {{0, 0}, {0, 0}, {0, 0}, {0, 0}};
    fl_add_four(sums, kept[0], rows);
    if (fixed > 1) fl_add_four(sums, kept[1], rows + stride);
    if (fixed > 2) fl_add_four(sums, kept[2], rows + 2 * stride);
    const uint8_t* in = rows + fixed * stride;
    for (uint32_t k = fixed; k < count; ++k, in += stride) fl_add_four(sums, weights[k], in);
#pragma GCC unroll 4
    for (uint32_t i = 0; i < 4; ++i) out[i] = fl_round_sum(sums[i]);
    rows += 4;
    out += 4;
  } while (out < end);
}

/// Returns the distance between rows in the buffer, which is how many columns are done at once.
FL_INLINE uint32_t fl_down_stride(uint32_t taps) {
  if (taps <= FL_DOWN_ROWS_BYTES / FL_DOWN_CHUNK) return FL_DOWN_CHUNK;
  return FL_DOWN_ROWS_BYTES / taps & ~7U;
}

FL_OUT_OF_LINE void fl_mix_chunk(FlDownBuffers* buffers, uint32_t stride, int32_t width) {
  FlTaps* taps = (FlTaps*)buffers->taps;
  const int16_t* weights = fl_weights(taps);
  if (taps->count == 2) {
    fl_mix_rows(weights, 2, 2, buffers->rows, FL_DOWN_CHUNK, buffers->out, width);
  } else if (taps->count == 3) {
    fl_mix_rows(weights, 3, 3, buffers->rows, FL_DOWN_CHUNK, buffers->out, width);
  } else {
    fl_mix_rows(weights, 1, taps->count, buffers->rows, stride, buffers->out, width);
  }
}

/// Runs the vertical pass. All tasklets must call it.
FL_INLINE void fl_resample_down(const FlResample* resample, FlDownMemory* memory) {
  const int32_t height = fl_length(resample->down.out);
  const int32_t width = fl_length(resample->across.out);
  const FlImage in = fl_narrowed_image(resample);
  const FlImage out = fl_image(fl_job.output, height, width);
  FlDownBuffers* buffers = &memory->buffers[me()];
  FlTaps* taps = (FlTaps*)buffers->taps;
  for (int32_t y = (int32_t)me(); y < height; y += NR_TASKLETS) {
    fl_load_taps(&resample->down, y, taps);
    const uint32_t stride = fl_down_stride(taps->count);
    uint32_t from = fl_row_place(&in, 0, taps->first);
    uint32_t to = fl_row_place(&out, 0, y);
    for (uint32_t c = 0; c < resample->channels; ++c) {
      for (int32_t left = 0; left < width; left += (int32_t)stride) {
        const int32_t count = fl_min((int32_t)stride, width - left);
        uint8_t* row = buffers->rows;
        for (uint32_t k = 0, place = from + left; k < taps->count; ++k, place += in.pitch) {
          fl_read(place, row, count);
          row += stride;
        }
        fl_mix_chunk(buffers, stride, count);
        for (uint32_t k = 0, place = to + left; k < resample->copies; ++k) {
          fl_write(buffers->out, place, count);
          place += out.plane_bytes;
        }
      }
      from += in.plane_bytes;
      to += out.plane_bytes;
    }
  }
}
