#pragma once

#include "core/args.h"
#include "plan/audio/chain.h"

// Reads the arguments that the spectral operators share, and makes their tables.

namespace feedline {

/// The arguments of `Spectrogram`.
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

/// From the arguments of `MelScale`.
audio::Project mel_filters(const Args& args, int sample_rate, int64_t bins);

/// The first `outputs` rows of the type-II cosine transform.
audio::Project cosine_transform(int64_t inputs, int64_t outputs, bool orthonormal);

/// `per_decade` times the decimal logarithm.
audio::Logarithm decibels(double per_decade);

}  // namespace feedline
