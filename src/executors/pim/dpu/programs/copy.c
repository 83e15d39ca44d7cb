// Crops, pads and flips.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/parameters/copy.h"

#include "executors/pim/dpu/frame.h"

enum { CHUNK = 1024 };

static FlCopy copy;
static __dma_aligned uint8_t inputs[NR_TASKLETS][CHUNK + 16];
static __dma_aligned uint8_t outputs[NR_TASKLETS][CHUNK];

/// A run of outputs whose inputs are a constant step apart.
typedef struct {
  int32_t source;  ///< The first output's input, or -1 for the fill value.
  int32_t step;    ///< -1, 0 or 1.
  int32_t length;
} Run;

/// Returns the run that starts at output `at`. It may go past the last output.
static Run find_run(const FlCopyAxis* axis, int32_t at) {
  const int32_t step = axis->flip ? -1 : 1;
  const int32_t extent = axis->extent;
  int32_t position = axis->flip ? axis->taken.end - 1 - at : axis->taken.begin + at;
  const bool mirrors = copy.border >= FL_BORDER_REFLECT && extent > 1;
  if ((uint32_t)position >= (uint32_t)extent && !mirrors) {
    const int32_t edge = position < 0 ? 0 : extent - 1;
    const int32_t to_edge = axis->flip ? position - edge : edge - position;
    return (Run){copy.border == FL_BORDER_CONSTANT ? -1 : edge, 0, to_edge > 0 ? to_edge : CHUNK};
  }
  int32_t direction = step;
  if ((uint32_t)position >= (uint32_t)extent) {
    const int32_t repeated = copy.border == FL_BORDER_SYMMETRIC ? 1 : 0;
    const int32_t period = 2 * (extent - 1 + repeated);
    position %= period;
    if (position < 0) position += period;
    if (position >= extent) {
      position = period - repeated - position;
      direction = -step;
    }
  }
  return (Run){position, direction, direction > 0 ? extent - position : position + 1};
}

static void fill_bytes(uint8_t* out, const uint8_t* end, uint32_t value) {
  for (; out < end && (uintptr_t)out % 4 != 0; ++out) *out = (uint8_t)value;
  const uint32_t word = value | value << 8 | value << 16 | value << 24;
  for (; end - out >= 4; out += 4) *(FlWord*)out = word;
  for (; out < end; ++out) *out = (uint8_t)value;
}

FL_INLINE void move_bytes(const uint8_t* in, int32_t step, uint8_t* out, int32_t count) {
  for (const uint8_t* end = out + (count & ~7); out != end; out += 8, in += 8 * step) {
#pragma GCC unroll 8
    for (int32_t i = 0; i < 8; ++i) out[i] = in[i * step];
  }
  for (const uint8_t* end = out + count % 8; out != end; ++out, in += step) *out = *in;
}

/// Copies a run to `out`. `row` is the MRAM offset of the row's first stored input.
static void take_run(Run run, uint32_t row, uint8_t* out) {
  const int32_t first = run.source - copy.x.held.begin - (run.step < 0 ? run.length - 1 : 0);
  if (run.step > 0 && (first | (uintptr_t)out) % 8 == 0) {
    fl_read(row + first, out, run.length);  // Later runs overwrite any excess bytes.
    return;
  }
  const uint8_t* in = fl_read_unaligned(row + first, inputs[me()] + 8, run.step ? run.length : 1);
  if (run.step == 0) {
    fill_bytes(out, out + run.length, *in);
  } else if (run.step > 0) {
    move_bytes(in, 1, out, run.length);
  } else {
    move_bytes(in + run.length - 1, -1, out, run.length);
  }
}

static void copy_row(bool filled, uint8_t fill, uint32_t from, uint32_t to) {
  uint8_t* out = outputs[me()];
  const int32_t width = fl_length(copy.x.taken);
  for (int32_t left = 0; left < width; left += CHUNK) {
    const int32_t count = fl_min(CHUNK, width - left);
    for (int32_t done = 0; done < count;) {
      Run run = filled ? (Run){-1, 0, CHUNK} : find_run(&copy.x, left + done);
      run.length = fl_min(run.length, count - done);
      if (run.source < 0) {
        fill_bytes(out + done, out + done + run.length, fill);
      } else {
        take_run(run, from, out + done);
      }
      done += run.length;
    }
    fl_write(out, to + left, count);
  }
}

static void run(void) {
  const int32_t height = fl_length(copy.y.taken);
  const FlImage in = fl_image(fl_job.input, fl_length(copy.y.held), fl_length(copy.x.held));
  const FlImage out = fl_image(fl_job.output, height, fl_length(copy.x.taken));
  for (int32_t y = (int32_t)me(); y < height; y += NR_TASKLETS) {
    const int32_t source = find_run(&copy.y, y).source;
    uint32_t from = fl_row_place(&in, 0, fl_max(source - copy.y.held.begin, 0));
    uint32_t to = fl_row_place(&out, 0, y);
    for (uint32_t c = 0; c < copy.channels; ++c, from += in.plane_bytes, to += out.plane_bytes) {
      copy_row(source < 0, copy.fill[c], from, to);
    }
  }
}

int main(void) { return fl_run_jobs(&copy, sizeof copy, run); }
