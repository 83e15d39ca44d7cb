#pragma once

#include <tiffio.h>

namespace feedline {

// Distributions link libtiff to GPL code, which a wheel must not bundle. It is therefore never
// linked: the system's copy is loaded for the first TIFF.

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

/// Returns libtiff's functions. A missing library throws a plain Error, since the sample is not at
/// fault.
const Libtiff& libtiff();

}  // namespace feedline
