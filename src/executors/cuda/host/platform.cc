#include <dlfcn.h>

#include <filesystem>

#include "core/fail.h"
#include "executors/cuda/driver.h"

#define FL_TEXT(name) #name
#define FL_NAME_OF(macro) FL_TEXT(macro)

namespace feedline::cuda {
namespace {

constexpr const char* kModule = "libfeedline_cuda.so";

/// Beside the extension or the library, or else wherever the system finds it.
std::string module_path() {
  Dl_info own{};
  if (dladdr(kModule, &own) == 0) return kModule;
  const auto beside = std::filesystem::path(own.dli_fname).replace_filename(kModule);
  std::error_code ignored;
  return std::filesystem::exists(beside, ignored) ? beside.string() : kModule;
}

Platform* load() {
  void* module = dlopen(module_path().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module != nullptr ? dlsym(module, FL_NAME_OF(FL_CUDA_ENTRY)) : nullptr;
  if (entry != nullptr) return reinterpret_cast<Platform* (*)()>(entry)();
  const std::string reason = dlerror();
  if (reason.starts_with("libcuda.so")) {
    fail<DeviceError>("cuda: this machine has no NVIDIA driver ({})", reason);
  }
  if (reason.starts_with(kModule)) {
    throw DeviceError(
        "cuda: this feedline was built without its CUDA back end; install it again with nvcc on "
        "the PATH");
  }
  fail<DeviceError>("cuda: cannot load the back end, which needs a driver for CUDA 12 or later: {}",
                    reason);
}

}  // namespace

Platform& platform() {
  static Platform* const loaded = load();
  return *loaded;
}

}  // namespace feedline::cuda
