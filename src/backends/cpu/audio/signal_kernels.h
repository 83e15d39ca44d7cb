#pragma once

#include <span>

#include "backends/cpu/audio/lines.h"

// These kernels give the same bits whatever the vector width, and wherever a line starts.

namespace feedline::cpu {

/// A Resample's tables, for its first `to` outputs.
struct SincTable {
  explicit SincTable(const audio::Resample& filter);

  audio::Resample resample;
  std::vector<float> weights;
  /// For each output, the distance from its first tap to the next output's.
  std::vector<int32_t> advances;
};

struct SignalKernels {
  /// `in` starts at the first tap of output `time.begin`.
  void (*resample)(const SincTable& table, const float* in, audio::Interval time, float* out);
  void (*scale)(const audio::Scale& scale, Lines lines);
  void (*logarithm)(const audio::Logarithm& logarithm, Lines lines);
  void (*limit_range)(const audio::LimitRange& limit, Lines lines);
};

/// Returns the kernels for this processor's instruction set.
SignalKernels signal_kernels();

}  // namespace feedline::cpu
