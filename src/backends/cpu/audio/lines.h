#pragma once

#include <cstdint>

#include "plan/audio/primitives.h"

namespace feedline::cpu {

/// The kernels may read and write this many values past the end of a line.
inline constexpr int64_t kLineSlack = 8;

/// A view of the same interval of time in each line of a waveform or a spectrogram.
struct Lines {
  float* first = nullptr;
  int64_t stride = 0;
  int64_t count = 0;
  audio::Interval time;

  /// Returns the address of a line's value at `time.begin`.
  float* line(int64_t number) const { return first + number * stride; }
  int64_t length() const { return time.length(); }
  Lines part(int64_t first_line, int64_t lines) const {
    return {line(first_line), stride, lines, time};
  }
};

}  // namespace feedline::cpu
