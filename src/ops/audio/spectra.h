#pragma once

#include "core/args.h"
#include "plan/audio/chain.h"

// Reads the arguments that the spectral operators have in common, and makes their tables.

namespace feedline {

/// The padding and the Fourier transform that the arguments of `Spectrogram` describe.
class ShortTimeTransform {
 public:
  explicit ShortTimeTransform(const Args& args);

  int64_t bins() const { return spectrum_.bins(); }
  void append_to(audio::Chain& chain) const;

 private:
  audio::Spectrum spectrum_;
  int64_t zeros_;
  bool centered_;
  audio::PadMode outside_;
};

/// Returns the mel filters that the arguments of `MelScale` describe.
audio::Project mel_filters(const Args& args, int sample_rate, int64_t bins);

/// Returns the first `outputs` rows of the type-II discrete cosine transform.
audio::Project cosine_transform(int64_t inputs, int64_t outputs, bool orthonormal);

/// Returns the primitive for `per_decade * log10(x)`, where x counts as at least 1e-10.
audio::Logarithm decibels(double per_decade);

}  // namespace feedline
