#include "codecs/libtiff.h"

#include <dlfcn.h>

#include "core/fail.h"

namespace feedline {
namespace {

void* required(void* found) {
  if (found != nullptr) return found;
  fail<Error>(
      "DecodeImage: TIFF files need libtiff 4.5 or later; install it with "
      "\"apt install libtiff6\" ({})",
      dlerror());
}

Libtiff load() {
  void* library = required(dlopen("libtiff.so.6", RTLD_NOW | RTLD_LOCAL));
  Libtiff functions;
#define FEEDLINE_LOAD(name) \
  functions.name = reinterpret_cast<decltype(functions.name)>(required(dlsym(library, #name)));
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
