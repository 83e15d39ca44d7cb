#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/image/strip.h"

namespace feedline::cpu {

inline constexpr int kMirrorGroup = 8;

/// Each kernel makes `in.rows` rows of `width` pixels, and reads the input around them too.
struct FilterKernels {
  /// A blur's vertical pass writes 16-bit `words`, and its horizontal pass reads them. Their
  /// strip's strides are still in bytes.
  void (*blur_down)(Strip in, Strip words, int channels, int width,
                    std::span<const int16_t> weights);
  /// Reflects each row about its first word: sets the `count` words after it, or before it if
  /// `count` is negative, from those on the other side. `count` is a multiple of kMirrorGroup.
  void (*mirror_words)(Strip words, int channels, int count);
  void (*blur_across)(Strip words, Strip out, int channels, int width,
                      std::span<const int16_t> weights);
  /// Takes the largest or smallest of `count` values that lie `step` bytes apart.
  void (*extreme)(Strip in, Strip out, int channels, int width, int count, int64_t step,
                  bool largest);
  /// Takes the 3x3 mean in which the centre counts five times.
  void (*smooth)(Strip in, Strip out, int channels, int width);
};

FilterKernels filter_kernels();

}  // namespace feedline::cpu
