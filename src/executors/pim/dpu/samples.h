#pragma once

#include "executors/pim/dpu/frame.h"
#include "executors/pim/dpu/multiply.h"
#include "executors/pim/dpu/parameters/audio.h"

// Helpers for the audio programs.

FL_INLINE uint32_t fl_line_pitch(FlSpan times) { return fl_row_pitch(2 * fl_length(times)); }

/// Returns the MRAM offset that time 0 of a line of the input would have.
FL_INLINE uint32_t fl_line_origin(const FlClip* clip, int32_t line) {
  return fl_job.input + line * fl_line_pitch(clip->in) - 2 * (uint32_t)clip->in.begin;
}

/// Reads `count` samples from `time` on, and returns a pointer to the first. `buffer` needs room
/// for `count` + 3 samples, rounded up to a multiple of 4.
FL_INLINE const int16_t* fl_read_samples(uint32_t origin, int32_t time, int32_t count,
                                         int16_t* buffer) {
  return (const int16_t*)fl_read_unaligned(origin + 2 * time, (uint8_t*)buffer, 2 * count);
}

/// Divides the output among the tasklets in runs of `chunk` values. `make` receives a line, and a
/// run counted from the first output.
FL_INLINE void fl_for_runs(const FlClip* clip, int32_t chunk, void (*make)(int32_t, FlSpan)) {
  const int32_t length = fl_length(clip->out);
  for (int32_t line = 0; line < clip->lines; ++line) {
    for (int32_t at = (int32_t)me() * chunk; at < length; at += NR_TASKLETS * chunk) {
      make(line, (FlSpan){at, fl_min(at + chunk, length)});
    }
  }
}

FL_INLINE void fl_write_samples(const FlClip* clip, int32_t line, FlSpan run, const int16_t* from) {
  fl_write(from, fl_job.output + line * fl_line_pitch(clip->out) + 2 * run.begin,
           2 * fl_length(run));
}
