#include "core/fail.h"
#include "core/module_loader.h"
#include "executors/cuda/driver.h"

#define FL_TEXT(name) #name
#define FL_NAME_OF(macro) FL_TEXT(macro)

namespace feedline::cuda {
namespace {

Platform* load_platform() {
  const LoadedModule loaded = load_module("libfeedline_cuda.so", FL_NAME_OF(FL_CUDA_ENTRY));
  if (loaded.entry != nullptr) return reinterpret_cast<Platform* (*)()>(loaded.entry)();
  if (loaded.error.starts_with("libcuda.so")) {
    fail<DeviceError>("cuda: this machine has no NVIDIA driver ({})", loaded.error);
  }
  if (loaded.is_missing) {
    throw DeviceError(
        "cuda: this feedline was built without its CUDA back end; install it again with nvcc on "
        "the PATH");
  }
  fail<DeviceError>("cuda: cannot load the back end, which needs a driver for CUDA 12 or later: {}",
                    loaded.error);
}

}  // namespace

Platform& platform() {
  static Platform* const loaded = load_platform();
  return *loaded;
}

}  // namespace feedline::cuda
