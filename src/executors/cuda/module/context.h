#pragma once

#include <cuda.h>

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "executors/cuda/module/images.h"
#include "feedline/error.h"

namespace feedline::cuda {

inline std::string describe(CUresult result) {
  const char* name = "an unknown error";
  const char* meaning = "";
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS) return "error " + std::to_string(result);
  cuGetErrorString(result, &meaning);
  return std::string(meaning) + " (" + name + ")";
}

inline void check(CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return;
  throw DeviceError("cuda: cannot " + std::string(action) + ": " + describe(result));
}

/// The state that all users of one GPU share, for the life of the process.
class Context {
 public:
  explicit Context(int gpu) {
    check(cuDeviceGet(&device_, gpu), "find the GPU");
    int has_pools = 0;
    cuDeviceGetAttribute(&has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device_);
    if (has_pools == 0) throw DeviceError("cuda: " + name() + " has no stream-ordered allocator");
    check(cuDevicePrimaryCtxRetain(&context_, device_), "start on the GPU");
    const Scope scope(*this);
    for (const void* image : kernel_images()) {
      const CUresult result = cuModuleLoadData(&modules_.emplace_back(), image);
      if (result == CUDA_SUCCESS) continue;
      throw DeviceError("cuda: cannot load the kernels on " + name() + ": " + describe(result) +
                        "; they need compute capability 7.5, and may need a driver for CUDA " +
                        std::to_string(CUDA_VERSION / 1000) + "." +
                        std::to_string(CUDA_VERSION % 1000 / 10));
    }
  }

  /// Makes the context current while it lives, and then restores the thread's previous state.
  class Scope {
   public:
    explicit Scope(const Context& context) {
      check(cuCtxPushCurrent(context.context_), "use the GPU");
      // Otherwise our calls would break a CUDA graph that the model is capturing meanwhile.
      cuThreadExchangeStreamCaptureMode(&capture_mode_);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      cuThreadExchangeStreamCaptureMode(&capture_mode_);
      CUcontext ours = nullptr;
      cuCtxPopCurrent(&ours);
    }

   private:
    CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  };

  CUdevice device() const { return device_; }

  std::string name() const {
    std::array<char, 256> text{};
    cuDeviceGetName(text.data(), text.size() - 1, device_);
    return text.data();
  }

  /// Returns the kernel of that name. Call it within a Scope.
  CUfunction function(const char* kernel) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = functions_.find(kernel); known != functions_.end()) return known->second;
    CUresult result = CUDA_ERROR_NOT_FOUND;
    CUfunction found = nullptr;
    for (size_t i = 0; i < modules_.size() && result == CUDA_ERROR_NOT_FOUND; ++i) {
      result = cuModuleGetFunction(&found, modules_[i], kernel);
    }
    check(result, std::string("load the kernel ") + kernel);
    return functions_[kernel] = found;
  }

  // Freeing pinned memory waits for the whole GPU, and so for a model that may be stuck. So it is
  // kept for later loaders instead.

  void* take_pinned(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto spare = spare_pinned_.extract(bytes);
    spare_bytes_ -= spare ? bytes : 0;
    return spare ? spare.mapped() : nullptr;
  }

  bool keep_pinned(void* memory, size_t bytes) {
    constexpr size_t kMaxKept = 1'400'000'000;  // The most that four loaders can pin.
    const std::scoped_lock lock(mutex_);
    if (spare_bytes_ + bytes > kMaxKept) return false;
    spare_bytes_ += bytes;
    spare_pinned_.emplace(bytes, memory);
    return true;
  }

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  std::vector<CUmodule> modules_;
  std::mutex mutex_;
  std::map<std::string, CUfunction, std::less<>> functions_;
  std::multimap<size_t, void*> spare_pinned_;
  size_t spare_bytes_ = 0;
};

}  // namespace feedline::cuda
