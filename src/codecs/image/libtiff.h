#pragma once

#include <tiffio.h>

namespace feedline {

// Distributions link libtiff to GPL code, which a wheel must not bundle. So it is never linked:
// the system's copy is loaded when the first TIFF turns up.

#define FEEDLINE_LIBTIFF_FUNCTIONS(X)     \
  X(TIFFClientOpenExt)                    \
  X(TIFFClose)                            \
  X(TIFFGetFieldDefaulted)                \
  X(TIFFIsTiled)                          \
  X(TIFFOpenOptionsAlloc)                 \
  X(TIFFOpenOptionsFree)                  \
  X(TIFFOpenOptionsSetErrorHandlerExtR)   \
  X(TIFFOpenOptionsSetMaxSingleMemAlloc)  \
  X(TIFFOpenOptionsSetWarningHandlerExtR) \
  X(TIFFReadEncodedStrip)                 \
  X(TIFFReadEncodedTile)                  \
  X(TIFFReadRGBAImageOriented)

struct Libtiff {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name
#define FEEDLINE_DECLARE(name) decltype(&::name) name = nullptr;
  FEEDLINE_LIBTIFF_FUNCTIONS(FEEDLINE_DECLARE)
#undef FEEDLINE_DECLARE
};

/// Throws a plain Error if the library is missing, since that is no fault of the sample.
const Libtiff& libtiff();

}  // namespace feedline
