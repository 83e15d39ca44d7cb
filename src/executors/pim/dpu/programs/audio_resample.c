// Changes a waveform's rate, with a filter for each phase.
// FL_STACK_BYTES 256

#include "executors/pim/dpu/samples.h"

enum { DMA_WEIGHTS = 1024 };

static FlRates rates;
static __dma_aligned int16_t weights[FL_MAX_RATE_WEIGHTS];
static __dma_aligned int16_t inputs[NR_TASKLETS][FL_RATE_INPUTS + 16];
static __dma_aligned int16_t outputs[NR_TASKLETS][FL_RATE_OUTPUTS];

/// Reads `count` samples from `first` on. Samples that are not in MRAM lie outside the clip, and
/// are silent.
static const int16_t* read_inputs(int32_t line, int32_t first, int32_t count) {
  const FlSpan held = rates.clip.in;
  const int32_t before = fl_max(held.begin - first, 0);
  const int32_t inside = fl_min(first + count, held.end) - first - before;
  int16_t* buffer = inputs[me()] + ((before + 3) & ~3);
  const int16_t* read =
      fl_read_samples(fl_line_origin(&rates.clip, line), first + before, inside, buffer);
  int16_t* samples = buffer + (read - buffer) - before;
  for (int32_t i = 0; i < before; ++i) samples[i] = 0;
  for (int32_t i = before + inside; i < count; ++i) samples[i] = 0;
  return samples;
}

/// Computes one output. The host scales the weights so that no sum overflows.
FL_INLINE int16_t filter(const int16_t* in, const int16_t* weight, int32_t taps) {
  int32_t sum = 1 << 15;
  for (const int16_t* end = in + taps; in != end; in += 8, weight += 8) {
#pragma GCC unroll 8
    for (int32_t i = 0; i < 8; ++i) sum += mul16(in[i], weight[i]);
  }
  return (int16_t)(sum >> 16);
}

static void make(int32_t line, FlSpan run) {
  const uint32_t from = rates.from;
  const uint32_t to = rates.to;
  const int32_t taps = rates.taps;
  const uint32_t time = rates.phase + run.begin;
  const uint32_t phase = time % to;
  const uint32_t gone = time / to * from + phase * from / to - rates.phase * from / to;
  uint32_t rest = phase * from % to;
  const int32_t count = (int32_t)((rest + (fl_length(run) - 1) * from) / to) + taps;
  const int16_t* in = read_inputs(line, rates.first_tap + (int32_t)gone, count);

  const uint32_t whole_step = from / to;
  const uint32_t rest_step = from % to;
  const int16_t* weight = weights + phase * taps;
  const int16_t* weights_end = weights + to * taps;
  int16_t* out = outputs[me()];
  for (int32_t i = 0; i < fl_length(run); ++i) {
    if (i > 0) {
      in += whole_step;
      rest += rest_step;
      if (rest >= to) {
        rest -= to;
        ++in;
      }
    }
    out[i] = filter(in, weight, taps);
    weight += taps;
    if (weight == weights_end) weight = weights;
  }
  fl_write_samples(&rates.clip, line, run, out);
}

static void run(void) {
  const int32_t count = (int32_t)rates.to * rates.taps;
  const int32_t first = (int32_t)me() * DMA_WEIGHTS;
  if (first < count) {
    fl_read(fl_parameters_place + sizeof rates + 2 * first, weights + first,
            2 * fl_min(DMA_WEIGHTS, count - first));
  }
  fl_wait_for_all();
  fl_for_runs(&rates.clip, rates.chunk, make);
}

int main(void) { return fl_run_jobs(&rates, sizeof rates, run); }
