#pragma once

#include "executors/pim/dpu/parameters/base.h"

// A waveform in MRAM is a line of int16_t for each channel, and each starts at a multiple of 8.

typedef struct {
  int32_t lines;
  FlSpan in;   ///< The times of the input that are in MRAM.
  FlSpan out;  ///< The times of the output that are wanted.
} FlClip;

/// The values of audio::PadMode, in the same order.
enum {  // NOLINT(performance-enum-size): C cannot choose
  FL_OUTSIDE_SILENT,
  FL_OUTSIDE_EDGE,
  FL_OUTSIDE_REFLECT,
  FL_OUTSIDE_WRAP,
};

typedef struct FL_DMA_ALIGNED {
  FlClip clip;
  int32_t length;  ///< The length of the whole input.
  int32_t begin;   ///< The input time of output 0.
  uint32_t outside;
} FlSlice;

#define FL_MAX_RATE_WEIGHTS 15360
#define FL_MAX_RATE_TAPS 256
/// How many input samples a tasklet's buffer holds.
#define FL_RATE_INPUTS 640
#define FL_RATE_OUTPUTS 128

/// The parameters of audio_resample.c. The weights follow them, as int16_t with 16 fractional bits:
/// `taps` for each of `to` phases.
typedef struct FL_DMA_ALIGNED {
  FlClip clip;
  uint32_t from;
  uint32_t to;
  int32_t taps;
  int32_t first_tap;  ///< The input time of the first tap of the first wanted output.
  uint32_t phase;     ///< The first wanted output's time, modulo `to`.
  int32_t chunk;      ///< How many outputs a tasklet makes at a time: a multiple of 4.
} FlRates;

#define FL_MAX_FRAME 1024
#define FL_MAX_BANDS 256
#define FL_MAX_BAND_WEIGHTS 2048

typedef struct {
  int16_t real;
  int16_t imaginary;
} __attribute__((aligned(4))) FlComplex;

typedef struct {
  uint16_t first;
  uint16_t count;
} FlBand;

/// The parameters of audio_spectrum.c. A frame is transformed as half as many complex values. These
/// tables follow, each padded to 8 bytes: where each pair of samples goes (uint16_t), the window in
/// that order (int16_t), the `size` roots of unity (FlComplex), the bands, and their weights
/// (int16_t).
///
/// The output has, for each frame of each line, the bits of a float for each band, or else for each
/// bin, padded to 8 bytes.
typedef struct FL_DMA_ALIGNED {
  FlClip clip;
  uint32_t size;
  uint32_t hop;
  uint32_t power;  ///< 1 or 2.
  uint32_t bands;
  uint32_t band_weights;
  uint8_t radices[12];  ///< The FFT's radices, ended by a 0.
} FlSpectrum;
