#pragma once

#include "feedline/array.h"

namespace feedline::jpeg {

struct EncodeOptions {
  int quality = 90;
  /// How many luma samples share a chroma sample, across and down.
  int subsample_x = 2;
  int subsample_y = 2;
  bool progressive = false;
  bool optimize = false;
  int restart_interval = 0;  ///< In MCUs.
};

/// Encodes a gray or RGB uint8 HWC image, for the demo and for tests.
Array encode(const Array& image, const EncodeOptions& options = {});

}  // namespace feedline::jpeg
