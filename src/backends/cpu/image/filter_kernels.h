#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/image/strip.h"

namespace feedline::cpu {

inline constexpr int kMirrorGroup = 8;

/// Each makes `in.rows` rows of `width`, and reads what lies around them.
struct FilterKernels {
  /// To and from words, whose strip counts its strides in bytes too.
  void (*blur_down)(Strip in, Strip words, int channels, int width,
                    std::span<const int16_t> weights);
  /// Sets `count` words after each row's first, or before it for a negative count, to those on its
  /// other side. The count is a multiple of kMirrorGroup.
  void (*mirror_words)(Strip words, int channels, int count);
  void (*blur_across)(Strip words, Strip out, int channels, int width,
                      std::span<const int16_t> weights);
  /// The largest or smallest of `count` values, each `step` bytes after the one before.
  void (*extreme)(Strip in, Strip out, int channels, int width, int count, int64_t step,
                  bool largest);
  /// The 3x3 mean that counts the centre five times.
  void (*smooth)(Strip in, Strip out, int channels, int width);
};

FilterKernels filter_kernels();

}  // namespace feedline::cpu
