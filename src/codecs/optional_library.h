#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>

#include "core/fail.h"

namespace feedline {

/// A system library that is loaded when the first file needs it, and stays loaded. A missing
/// library throws a plain Error, since the sample is not at fault.
class OptionalLibrary {
 public:
  /// `advice` is the error's text: what needs the library, and how to install it.
  OptionalLibrary(const std::string& soname, std::string advice)
      : advice_(std::move(advice)),
        handle_(required(dlopen(soname.c_str(), RTLD_NOW | RTLD_LOCAL))) {}

  template <typename Function>
  void load(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(required(dlsym(handle_, name)));
  }

 private:
  void* required(void* found) const {
    if (found == nullptr) fail<Error>("{} ({})", advice_, dlerror());
    return found;
  }

  std::string advice_;
  void* handle_;
};

}  // namespace feedline
