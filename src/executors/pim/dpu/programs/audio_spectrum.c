// Makes a spectrogram, and may sum its bins into bands. A tasklet takes a frame at a time.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/fourier.h"

enum { MAX_PAIRS = FL_MAX_FRAME / 2, CHUNK = 128, CHUNK_BANDS = CHUNK / 2 };

static FlSpectrum spectrum;
static __dma_aligned uint16_t order[MAX_PAIRS];
static __dma_aligned int16_t window[FL_MAX_FRAME];
static __dma_aligned FlComplex roots[FL_MAX_FRAME];
static __dma_aligned FlBand bands[FL_MAX_BANDS];
static __dma_aligned int16_t band_weights[FL_MAX_BAND_WEIGHTS];
/// Each tasklet's frame. The bins' powers later overwrite it.
static __dma_aligned FlComplex frames[NR_TASKLETS][MAX_PAIRS + 2];
static __dma_aligned int16_t buffers[NR_TASKLETS][CHUNK + 8];

/// Reads a frame in digit-reversed order. Returns the bitwise or of the samples' magnitudes.
FL_OUT_OF_LINE uint32_t load_frame(uint32_t origin, int32_t time, FlComplex* frame) {
  const int32_t size = (int32_t)spectrum.size;
  const uint16_t* to = order;
  uint32_t used = 0;
  for (int32_t done = 0; done < size; done += CHUNK) {
    const int32_t count = fl_min(CHUNK, size - done);
    const int16_t* in = fl_read_samples(origin, time + done, count, buffers[me()]);
    for (const int16_t* end = in + count; in != end; in += 2, ++to) {
      const int16_t even = in[0];
      const int16_t odd = in[1];
      used |= fl_magnitude_bits(even) | fl_magnitude_bits(odd);
      FlComplex* pair = frame + *to;
      pair->real = even;
      pair->imaginary = odd;
    }
  }
  return used;
}

/// Multiplies by the window, and scales the frame up to use all 16 bits.
FL_OUT_OF_LINE FlBlock apply_window(FlComplex* frame, uint32_t used) {
  const int32_t shift = 15 + fl_shift_for(used, 0);
  const int32_t half = 1 << (shift - 1);
  const int16_t* weight = window;
  used = 0;
  for (const FlComplex* end = frame + spectrum.size / 2; frame != end; ++frame, weight += 2) {
    const int32_t even = (mul16(frame->real, weight[0]) + half) >> shift;
    const int32_t odd = (mul16(frame->imaginary, weight[1]) + half) >> shift;
    used |= fl_magnitude_bits(even) | fl_magnitude_bits(odd);
    frame->real = (int16_t)even;
    frame->imaginary = (int16_t)odd;
  }
  return (FlBlock){shift - 15, used};
}

FL_INLINE uint32_t power_of(FlWide bin, int32_t shift) {
  const int32_t half = 1 << (shift - 1);
  const int32_t real = fl_min((bin.real + half) >> shift, INT16_MAX);
  const int32_t imaginary = fl_min((bin.imaginary + half) >> shift, INT16_MAX);
  return (uint32_t)mul16(real, real) + (uint32_t)mul16(imaginary, imaginary);
}

/// Separates the transforms of the even and the odd samples, and stores each bin's power. Returns
/// the magnitudes' exponent.
FL_OUT_OF_LINE int32_t find_powers(FlComplex* frame, FlBlock block) {
  const uint32_t pairs = spectrum.size / 2;
  const int32_t halving = fl_max(fl_shift_for(block.used, 1), 0);
  const int32_t shift = fl_shift_for(block.used, 2);
  FlWord* powers = (FlWord*)frame;
  frame[pairs] = frame[0];
  for (uint32_t k = 0; k <= pairs / 2; ++k) {
    const FlComplex* a = frame + k;
    const FlComplex* b = frame + (pairs - k);
    const FlWide even = fl_with_extra_bits(a->real + b->real, a->imaginary - b->imaginary);
    FlWide odd = fl_turn((a->imaginary + b->imaginary) >> halving, (b->real - a->real) >> halving,
                         roots + k);
    if (halving != 0) odd = fl_plus(odd, odd);
    powers[k] = power_of(fl_plus(even, odd), shift + FL_EXTRA_BITS);
    powers[pairs - k] = power_of(fl_minus(even, odd), shift + FL_EXTRA_BITS);
  }
  return block.exponent + shift - 1;
}

/// Returns the square root with 15 fractional bits.
FL_OUT_OF_LINE uint32_t square_root(uint32_t value) {
  if (value == 0) return 0;
  const uint32_t room = leading_zeros(value) / 2;
  value <<= 2 * room;
  uint32_t root = 0;
#pragma GCC unroll 16
  for (int32_t bit = 30; bit >= 0; bit -= 2) {
    const uint32_t trial = root + (1U << bit);
    root >>= 1;
    if (value >= trial) {
      value -= trial;
      root += 1U << bit;
    }
  }
  return root << 15 >> room;
}

/// Returns the bits of the float that equals `value` times 2 to the power `exponent`.
FL_INLINE uint32_t float_bits(uint32_t value, int32_t exponent) {
  if (value == 0) return 0;
  const uint32_t zeros = leading_zeros(value);
  // The leading one adds 1 to the exponent.
  return ((uint32_t)(exponent + 126 + 31) - zeros) * (1U << 23) + (value << zeros >> 8);
}

/// Sums the bins into bands, each with its own exponent, and writes them. The host scales the
/// weights so that each sum fits.
FL_OUT_OF_LINE void write_bands(const FlWord* bins, int32_t exponent, uint32_t to) {
  FlWord* out = (FlWord*)buffers[me()];
  const int16_t* weight = band_weights;
  for (uint32_t done = 0; done < spectrum.bands; done += CHUNK_BANDS) {
    const int32_t count = fl_min(CHUNK_BANDS, (int32_t)(spectrum.bands - done));
    for (int32_t i = 0; i < count; ++i) {
      const FlWord* first = bins + bands[done + i].first;
      const FlWord* end = first + bands[done + i].count;
      uint32_t used = 0;
      for (const FlWord* bin = first; bin != end; ++bin) used |= *bin;
      const int32_t shift = fl_max(fl_shift_for(used, 0), 0);
      uint32_t sum = 0;
      for (const FlWord* bin = first; bin != end; ++bin, ++weight) {
        sum += (uint32_t)mul16((int32_t)(*bin >> shift), *weight);
      }
      out[i] = float_bits(sum, exponent + shift);
    }
    fl_write(out, to + 4 * done, 4 * count);
  }
}

static void make(int32_t line, FlSpan run) {
  const FlClip* clip = &spectrum.clip;
  const uint32_t pairs = spectrum.size / 2;
  FlComplex* frame = frames[me()];
  const int32_t time = (clip->out.begin + run.begin) * (int32_t)spectrum.hop;
  const FlBlock block = apply_window(frame, load_frame(fl_line_origin(clip, line), time, frame));
  int32_t exponent = find_powers(frame, fl_fourier(frame, pairs, spectrum.radices, roots, block));

  FlWord* bins = (FlWord*)frame;
  if (spectrum.power == 1) {
    for (uint32_t k = 0; k <= pairs; ++k) bins[k] = square_root(bins[k]);
  }
  exponent = spectrum.power == 1 ? exponent - 15 : 2 * exponent;
  const uint32_t bytes = fl_row_pitch(4 * (spectrum.bands > 0 ? spectrum.bands : pairs + 1));
  const uint32_t to = fl_job.output + (line * fl_length(clip->out) + run.begin) * bytes;
  if (spectrum.bands > 0) {
    write_bands(bins, exponent, to);
    return;
  }
  for (uint32_t k = 0; k <= pairs; ++k) bins[k] = float_bits(bins[k], exponent);
  fl_write(bins, to, fl_min((int32_t)bytes, 2048));
  if (bytes > 2048) fl_write(bins + 512, to + 2048, bytes - 2048);
}

/// Reads a table from MRAM, and returns the offset of the next one.
FL_SELDOM uint32_t read_table(uint32_t place, void* table, int32_t bytes) {
  for (int32_t done = 0; done < bytes; done += 2048) {
    fl_read(place + done, (uint8_t*)table + done, fl_min(bytes - done, 2048));
  }
  return place + fl_row_pitch(bytes);
}

static void run(void) {
  if (me() == 0) {
    const int32_t size = (int32_t)spectrum.size;
    uint32_t place = read_table(fl_parameters_place + sizeof spectrum, order, size);
    place = read_table(place, window, 2 * size);
    place = read_table(place, roots, 4 * size);
    place = read_table(place, bands, 4 * (int32_t)spectrum.bands);
    read_table(place, band_weights, 2 * (int32_t)spectrum.band_weights);
  }
  fl_wait_for_all();
  fl_for_runs(&spectrum.clip, 1, make);
}

int main(void) { return fl_run_jobs(&spectrum, sizeof spectrum, run); }
