#pragma once

#include "executors/pim/dpu/resample/taps.h"
#include "executors/pim/dpu/row_buffers.h"

// The first, horizontal pass of a resampling. The tasklets share the taps of a strip of columns,
// and take its rows in turn.

typedef struct FL_DMA_ALIGNED {
  uint16_t taps[FL_STRIP_TAPS_BYTES / 2];
  FlRowBuffers buffers[NR_TASKLETS];
} FlAcrossMemory;

typedef struct {
  FlTaps* taps;
  uint32_t taps_bytes;
  int32_t outputs;
  FlSpan inputs;
} FlStrip;

FL_INLINE FlImage fl_narrowed_image(const FlResample* resample) {
  return fl_image(fl_job.scratch + resample->narrowed, fl_length(resample->down.in),
                  fl_length(resample->across.out));
}

FL_INLINE void fl_add_tap(FlSum* sums, uint32_t planes, int16_t weight, const uint8_t* in) {
#pragma GCC unroll 3
  for (uint32_t c = 0; c < planes; ++c) {
    sums[c] = fl_add_first(sums[c], weight, in[c * FL_ROW_BYTES]);
  }
}

FL_INLINE void fl_narrow_planes(const FlStrip* strip, uint32_t planes, const uint8_t* row,
                                uint8_t* out) {
  const uint32_t taps_bytes = strip->taps_bytes;
  // The taps count from the window's first column, which need not be in the buffer.
  uintptr_t origin = (uintptr_t)row - strip->inputs.begin;
  FL_PIN(origin);
  const uint8_t* const end = out + strip->outputs;
  FlTaps* taps = strip->taps;
  do {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the origin may lie outside any object
    const uint8_t* in = (const uint8_t*)(origin + taps->first);
    const int16_t* weights = fl_weights(taps);
    const uint32_t count = taps->count;
    FlSum sums[3] = {{0, 0}, {0, 0}, {0, 0}};
    fl_add_tap(sums, planes, weights[0], in);
    if (FL_LIKELY(count > 1)) {
      fl_add_tap(sums, planes, weights[1], in + 1);
      // Most outputs have two or three taps, so those are handled without a loop.
      if (count > 2) {
        fl_add_tap(sums, planes, weights[2], in + 2);
        for (uint32_t left = count; left > 3; --left) {
          fl_add_tap(sums, planes, weights[3], in + 3);
          ++weights, ++in;
          FL_PIN(left);
        }
      }
    }
#pragma GCC unroll 3
    for (uint32_t c = 0; c < planes; ++c) out[c * FL_STRIP_OUTPUTS] = fl_round_sum(sums[c]);
    taps = (FlTaps*)((uint8_t*)taps + taps_bytes);
  } while (++out != end);
}

FL_OUT_OF_LINE void fl_narrow_row(const FlStrip* strip, uint32_t planes, const uint8_t* row,
                                  uint8_t* out) {
  if (planes == 3) {
    fl_narrow_planes(strip, 3, row, out);
  } else {
    fl_narrow_planes(strip, 1, row, out);
  }
}

FL_INLINE FlTaps* fl_strip_taps(const FlStrip* strip, int32_t at) {
  return (FlTaps*)((uint8_t*)strip->taps + at * strip->taps_bytes);
}

/// Loads the taps of the strip that starts at output `left`. All tasklets must call it.
FL_INLINE FlStrip fl_load_strip(const FlResample* resample, int32_t left, FlAcrossMemory* memory) {
  const FlResampleAxis* axis = &resample->across;
  FlStrip strip = {(FlTaps*)memory->taps,
                   axis->taps_bytes,
                   fl_min(resample->strip_outputs, fl_length(axis->out) - left),
                   {0, 0}};
  for (int32_t at = (int32_t)me(); at < strip.outputs; at += NR_TASKLETS) {
    fl_load_taps(axis, left + at, fl_strip_taps(&strip, at));
  }
  fl_wait_for_all();
  const FlTaps* last = fl_strip_taps(&strip, strip.outputs - 1);
  const FlTaps* leftmost = axis->flip ? last : strip.taps;
  const FlTaps* rightmost = axis->flip ? strip.taps : last;
  strip.inputs = (FlSpan){leftmost->first, rightmost->first + rightmost->count};
  return strip;
}

/// Runs the horizontal pass. All tasklets must call it. It ends with a barrier.
FL_INLINE void fl_resample_across(const FlResample* resample, FlRowSource* source,
                                  FlAcrossMemory* memory) {
  const FlImage narrowed = fl_narrowed_image(resample);
  const uint32_t planes = resample->channels == 3 ? 3 : 1;
  FlRowBuffers* buffers = &memory->buffers[me()];
  for (int32_t left = 0; left < fl_length(resample->across.out); left += resample->strip_outputs) {
    const FlStrip strip = fl_load_strip(resample, left, memory);
    for (int32_t y = (int32_t)me(); y < fl_length(resample->down.in); y += NR_TASKLETS) {
      uint32_t place = fl_row_place(&narrowed, 0, y) + left;
      for (uint32_t channel = 0; channel < resample->channels; channel += planes) {
        fl_narrow_row(&strip, planes, source(channel, y, strip.inputs, buffers), buffers->spare);
        for (uint32_t c = 0; c < planes; ++c, place += narrowed.plane_bytes) {
          fl_write(buffers->spare + c * FL_STRIP_OUTPUTS, place, strip.outputs);
        }
      }
    }
    fl_wait_for_all();
  }
}
