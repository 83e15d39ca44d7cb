// A window of a WebP has the pixels and the verdict of the whole decode.

#include "windows.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  feedline::fuzz::compare_windows({data, size}, "WebP");
  return 0;
}
