// Crops and pads a waveform.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/samples.h"

enum { CHUNK = 256 };

static FlSlice slice;
static __dma_aligned int16_t buffers[NR_TASKLETS][CHUNK + 8];

/// Returns the input time that `time` reads, or -1 for silence, as audio::Slice::source does.
static int32_t source_of(int32_t time) {
  const int32_t length = slice.length;
  if (time >= 0 && time < length) return time;
  if (slice.outside == FL_OUTSIDE_SILENT) return -1;
  if (slice.outside == FL_OUTSIDE_EDGE || length == 1) return time < 0 ? 0 : length - 1;
  const int32_t period = slice.outside == FL_OUTSIDE_WRAP ? length : 2 * length - 2;
  time %= period;
  if (time < 0) time += period;
  return time < length ? time : period - time;
}

static void make(int32_t line, FlSpan run) {
  const uint32_t origin = fl_line_origin(&slice.clip, line);
  const int32_t first = slice.begin + slice.clip.out.begin + run.begin;
  const int32_t count = fl_length(run);
  int16_t* buffer = buffers[me()];
  if (first >= 0 && first + count <= slice.length) {
    const int16_t* in = fl_read_samples(origin, first, count, buffer);
    if (in != buffer) {
      for (int16_t* out = buffer; out < buffer + count; in += 4, out += 4) {
#pragma GCC unroll 4
        for (int32_t i = 0; i < 4; ++i) out[i] = in[i];
      }
    }
  } else {
    __dma_aligned int16_t few[4];
    for (int32_t i = 0; i < count; ++i) {
      const int32_t source = source_of(first + i);
      buffer[i] = (int16_t)(source < 0 ? 0 : *fl_read_samples(origin, source, 1, few));
    }
  }
  fl_write_samples(&slice.clip, line, run, buffer);
}

static void run(void) { fl_for_runs(&slice.clip, CHUNK, make); }

int main(void) { return fl_run_jobs(&slice, sizeof slice, run); }
