#pragma once

#include "executors/cuda/kernels/audio/value_steps.h"

// The inputs and outputs of audio kernels. A pass sees only the interval that is needed, and counts
// time from its start. No interval has over audio::kMaxValues values, so an int holds any index.

namespace feedline::cuda::sound {

/// Lines of `length` values, read as a Slice of stored lines of `held` values. Padding therefore
/// needs no pass of its own.
struct Source {
  const float* values;
  int lines;
  int length;
  int held;
  int shift = 0;
  audio::PadMode outside = audio::PadMode::kConstant;
  float fill = 0;

  /// Returns the period with which kWrap or kReflect repeats.
  constexpr int period() const {
    return outside == audio::PadMode::kWrap || held == 1 ? held : 2 * held - 2;
  }

  /// Returns the address of `count` values from `time` on, or null unless all of them are stored.
  FL_GPU const float* find(int line, int time, int count) const {
    const int first = time + shift;
    const bool found = time >= 0 && time + count <= length && first >= 0 && first + count <= held;
    return found ? values + line * held + first : nullptr;
  }

  FL_GPU float at(int line, int time) const {
    int place = time + shift;
    if (place < 0 || place >= held) {
      if (outside == audio::PadMode::kConstant) return fill;
      if (outside == audio::PadMode::kEdge) {
        place = place < 0 ? 0 : held - 1;
      } else {
        place %= period();
        if (place < 0) place += period();
        if (place >= held) place = period() - place;
      }
    }
    return values[line * held + place];
  }
};

/// An output, which applies the value steps to each value and stores it.
struct Sink {
  float* values;
  int lines;
  int length;
  const ValueStep* steps;
  int step_count;
  const float* measured;

  constexpr int count() const { return lines * length; }

  FL_GPU void put(int line, int time, float value) const {
    for (int i = 0; i < step_count; ++i) value = apply(steps[i], measured, line, time, value);
    values[line * length + time] = value;
  }
};

/// The bands of a Project.
struct Bands {
  struct Band {
    int first_row;
    int rows;
    int first_weight;
  };

  const Band* bands;
  const float* weights;
  int count;

  template <typename RowAt>
  FL_GPU float sum(int number, RowAt row_at) const {
    const Band band = bands[number];
    const float* own = weights + band.first_weight;
    float total = 0;
    for (int i = 0; i < band.rows; ++i) total += own[i] * row_at(band.first_row + i);
    return total;
  }
};

}  // namespace feedline::cuda::sound
