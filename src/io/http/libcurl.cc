#include "io/http/libcurl.h"

#include <dlfcn.h>

#include <optional>

namespace feedline::remote {
namespace {

// This version added CURLOPT_QUICK_EXIT and CURL_WRITEFUNC_ERROR.
constexpr unsigned kOldestVersion = CURL_VERSION_BITS(7, 87, 0);

std::optional<Libcurl> load(const char* file) {
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {};
  Libcurl functions;
#define FEEDLINE_LOAD(name)                                                                   \
  functions.name = reinterpret_cast<decltype(functions.name)>(dlsym(library, "curl_" #name)); \
  if (functions.name == nullptr) return {};
  FEEDLINE_LIBCURL_FUNCTIONS(FEEDLINE_LOAD)
#undef FEEDLINE_LOAD
  if (functions.version_info(CURLVERSION_NOW)->version_num < kOldestVersion) return {};
  if (functions.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) return {};
  return functions;
}

}  // namespace

const Libcurl* libcurl() {
  static const std::optional<Libcurl> functions = [] {
    const std::optional<Libcurl> usual = load("libcurl.so.4");
    return usual ? usual : load("libcurl-gnutls.so.4");
  }();
  return functions ? &*functions : nullptr;
}

}  // namespace feedline::remote
