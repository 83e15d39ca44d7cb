#pragma once

#include "codecs/image/jpeg/portable/pixels.h"
#include "core/geometry.h"

namespace feedline::jpeg {

/// The MCUs that a window of pixels needs, seen as an image of their own.
struct McuWindow {
  Rect mcus;
  /// The window, counted from the corner of the first MCU.
  Rect pixels;
  /// The last component's samples within those MCUs.
  FlJpegPlane chroma;
};

McuWindow mcu_window(const FlJpegHeader& header, Rect window);

}  // namespace feedline::jpeg
