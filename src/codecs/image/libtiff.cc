#include "codecs/image/libtiff.h"

#include "codecs/optional_library.h"

namespace feedline {
namespace {

Libtiff load() {
  const OptionalLibrary library(
      "libtiff.so.6",
      R"(DecodeImage: TIFF files need libtiff 4.5 or later; install it with "apt install libtiff6")");
  Libtiff functions;
#define FEEDLINE_LOAD(name) library.load(functions.name, #name);
  FEEDLINE_LIBTIFF_FUNCTIONS(FEEDLINE_LOAD)
#undef FEEDLINE_LOAD
  return functions;
}

}  // namespace

const Libtiff& libtiff() {
  static const Libtiff functions = load();
  return functions;
}

}  // namespace feedline
