#pragma once

#include <cstdint>

namespace feedline::cpu {

/// The weights of a horizontal pass, laid out for the vector kernels.
///
/// Unless the filter is wide, the outputs come in quads whose first taps lie within one 16-byte
/// load. A byte shuffle then gives each output a pair of taps, and one multiply-add applies them.
struct RowFilter {
  enum class Shape : uint8_t {
    kShared,  ///< Several quads fit one load: see `ResampleKernels::has_wide_shuffle`.
    kQuads,   ///< Each quad has its own load.
    kWide,    ///< Each output is a dot product of its own.
  };
  /// The outputs are padded to a multiple of this.
  static constexpr int kGroup = 32;
  /// A wide filter's taps are padded to a multiple of this.
  static constexpr int kWideTaps = 8;

  Shape shape;
  int outputs;
  int taps;  ///< Always even.
  /// Where each load starts. There is one for each quad, or for each output of a wide filter.
  const int32_t* starts;
  /// The byte shuffles, with four bytes for each output.
  const uint8_t* shuffles;
  /// The weights, ordered by group of 16 outputs, then by pair of taps, then by output. A wide
  /// filter's are ordered by group of 4 outputs, then by group of 8 taps, then by output.
  const int16_t* weights;
};

struct ResampleKernels {
  /// Filters one row of each channel horizontally. The strides are the distances between channels.
  void (*across)(const RowFilter& filter, int channels, const uint8_t* in, int64_t in_stride,
                 uint8_t* out, int64_t out_stride);
  /// Makes one output row as the weighted sum of an even number of `rows`, each read from `offset`
  /// on.
  void (*down)(const uint8_t* const* rows, int64_t offset, const int16_t* weights, int taps,
               uint8_t* out, int width);
  /// Whether a shuffle spans 64 bytes. Then 16 outputs share a load, which must hold all their
  /// taps. Otherwise 8 outputs share a load of 16 bytes for each pair of taps.
  bool has_wide_shuffle;
  /// The name of the instruction set.
  const char* target;
};

/// Returns the kernels for this processor's instruction set.
ResampleKernels resample_kernels();

}  // namespace feedline::cpu
