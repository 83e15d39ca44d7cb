#pragma once

#include <array>

#include "backends/cpu/image/strip.h"
#include "backends/cpu/jpeg/pixel_kernels.h"
#include "codecs/image/jpeg/portable/pixels.h"

namespace feedline::cpu {

/// Holds each component's samples between the IDCT and the first stage, for one band (some rows of
/// MCUs) of a window.
class SamplePlanes {
 public:
  SamplePlanes(const FlJpegHeader& header, int reduction, Rect window, Arena& arena, Stage& first);

  /// The MCUs that the window needs.
  Rect mcus() const { return mcus_; }
  /// How many rows of MCUs may be decoded between two calls of `emit`.
  int band_height() const { return band_height_; }

  int block_side(int component) const {
    return static_cast<int>(parts_[component].plane.block_side);
  }
  int64_t row_stride(int component) const { return parts_[component].ring.row_stride; }
  /// Returns the first sample of an MCU, which must lie within `mcus()` or be paired with one that
  /// does.
  uint8_t* corner(int component, int mcu_row, int mcu_column) const;

  /// Upsamples, converts to RGB and pushes every row that depends only on the MCUs above `mcu_row`.
  void emit(int mcu_row);

 private:
  struct Part {
    FlJpegPlane plane;
    Size mcu;  ///< In samples.
    int first_column;
    Strip ring;
    uint8_t* stretched;

    /// Returns row `y`, whose first sample is that of `first_column`.
    uint8_t* row(int y) const { return ring.row(0, y & (ring.rows - 1)); }
  };

  const uint8_t* full_width_row(const Part& part, int y) const;

  PixelKernels kernels_ = pixel_kernels();
  int count_;
  Rect window_;
  Rect mcus_;
  int band_height_ = 1;
  bool needs_next_row_ = false;
  std::array<Part, FL_JPEG_MAX_COMPONENTS> parts_{};
  StripBuilder out_;
};

}  // namespace feedline::cpu
