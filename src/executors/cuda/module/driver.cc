// Implements Driver with CUDA's driver API. The module needs no CUDA library but the driver's own.

#include "executors/cuda/driver.h"

#include "core/threads/process.h"
#include "executors/cuda/module/context.h"

namespace feedline::cuda {
namespace {

std::string megabytes(size_t bytes) {
  return std::to_string((bytes + 999'999) / 1'000'000) + " MB";
}

void fail_if_forked(const ForkDetector& process) {
  if (!process.forked()) return;
  throw DeviceError(
      "cuda: a forked process cannot use CUDA once its parent has; start it with \"spawn\"");
}

CUdeviceptr address(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

class CudaDriver final : public Driver, public std::enable_shared_from_this<CudaDriver> {
 public:
  explicit CudaDriver(Context& context) : context_(context) {
    const auto scope = enter();
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = context.device();
    check(cuMemPoolCreate(&pool_, &properties), "make a memory pool");
    // Otherwise the pool could make our stream wait for the model's, to reuse a batch sooner.
    int allowed = 0;
    cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &allowed);
  }
  CudaDriver(const CudaDriver&) = delete;
  CudaDriver& operator=(const CudaDriver&) = delete;
  ~CudaDriver() override { destroy(cuMemPoolDestroy, pool_); }

  std::string name() const override { return context_.name(); }

  std::shared_ptr<void> make_stream() override {
    const auto scope = enter();
    CUstream stream = nullptr;
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "make a stream");
    return own(stream, cuStreamDestroy);
  }

  Event record_event(Stream stream) override {
    const auto scope = enter();
    CUevent made = nullptr;
    check(cuEventCreate(&made, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING), "make an event");
    Event event = own(made, cuEventDestroy);
    check(cuEventRecord(made, static_cast<CUstream>(stream)), "record an event");
    return event;
  }

  void wait(Stream stream, const Event& event) override {
    const auto scope = enter();
    check(cuStreamWaitEvent(static_cast<CUstream>(stream), static_cast<CUevent>(event.get()), 0),
          "make a stream wait");
  }

  bool is_complete(const Event& event) override {
    const auto scope = enter();
    const CUresult result = cuEventQuery(static_cast<CUevent>(event.get()));
    if (result != CUDA_ERROR_NOT_READY) check(result, "finish the GPU's work");
    return result == CUDA_SUCCESS;
  }

  bool is_capturing(Stream stream) override {
    const auto scope = enter();
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = cuStreamIsCapturing(static_cast<CUstream>(stream), &status);
    if (result != CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) check(result, "ask about a stream");
    return result != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  void synchronize(const Event& event) override {
    const auto scope = enter();
    check(cuEventSynchronize(static_cast<CUevent>(event.get())), "finish the GPU's work");
  }

  std::shared_ptr<void> allocate_pinned(size_t bytes) override {
    const auto scope = enter();
    void* memory = context_.take_pinned(bytes);
    if (memory == nullptr) {
      check(cuMemHostAlloc(&memory, bytes, 0), "pin " + megabytes(bytes) + " of the host's memory");
    }
    return {memory, [self = shared_from_this(), bytes](void* owned) {
              if (self->process_.forked() || self->context_.keep_pinned(owned, bytes)) return;
              self->destroy(cuMemFreeHost, owned);
            }};
  }

  void* allocate(size_t bytes, Stream stream) override {
    const auto scope = enter();
    CUdeviceptr memory = 0;
    const CUresult result =
        cuMemAllocFromPoolAsync(&memory, bytes, pool_, static_cast<CUstream>(stream));
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
      throw DeviceError("cuda: " + name() + " is out of memory, and the loader needs " +
                        megabytes(bytes) +
                        " more; lower gpu_memory= or batch_size=, or hold fewer batches");
    }
    check(result, "allocate memory");
    return reinterpret_cast<void*>(memory);  // NOLINT(performance-no-int-to-ptr)
  }

  void release(void* memory, Stream stream) override {
    const auto scope = enter();
    check(cuMemFreeAsync(address(memory), static_cast<CUstream>(stream)), "free memory");
  }

  void copy(void* to, const void* from, size_t bytes, Stream stream) override {
    const auto scope = enter();
    check(cuMemcpyAsync(address(to), address(from), bytes, static_cast<CUstream>(stream)), "copy");
  }

  void launch(const char* kernel, int blocks, int threads, Launch jobs, Stream stream) override {
    const auto scope = enter();
    void* argument = &jobs;
    check(cuLaunchKernel(context_.function(kernel), blocks, 1, 1, threads, 1, 1, 0,
                         static_cast<CUstream>(stream), &argument, nullptr),
          "launch a kernel");
  }

  void set_pool_limit(size_t bytes) override {
    const auto scope = enter();
    cuuint64_t threshold = bytes;
    check(cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold),
          "size the memory pool");
    check(cuMemPoolTrimTo(pool_, bytes), "trim the memory pool");
  }

 private:
  Context::Scope enter() const {
    fail_if_forked(process_);
    return Context::Scope(context_);
  }

  template <typename Handle>
  void destroy(CUresult (*function)(Handle), Handle handle) const noexcept {
    try {
      const auto scope = enter();
      function(handle);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // In a forked child, or as the process ends, there is nothing left to free.
    }
  }

  template <typename Handle>
  std::shared_ptr<void> own(Handle handle, CUresult (*function)(Handle)) {
    return {handle, [self = shared_from_this(), function](Handle owned) {
              self->destroy(function, owned);
            }};
  }

  Context& context_;
  ForkDetector process_;
  CUmemoryPool pool_ = nullptr;
};

class CudaPlatform final : public Platform {
 public:
  int gpu_count() override {
    fail_if_forked(process_);
    const CUresult result = cuInit(0);
    if (result == CUDA_ERROR_NO_DEVICE) return 0;
    check(result, "start the driver");
    int count = 0;
    check(cuDeviceGetCount(&count), "count the GPUs");
    return count;
  }

  int current_gpu() override {
    fail_if_forked(process_);
    CUdevice device = 0;
    return cuCtxGetDevice(&device) == CUDA_SUCCESS ? device : 0;
  }

  std::shared_ptr<Driver> open(int gpu) override {
    fail_if_forked(process_);
    check(cuInit(0), "start the driver");
    const std::scoped_lock lock(mutex_);
    return std::make_shared<CudaDriver>(contexts_.try_emplace(gpu, gpu).first->second);
  }

 private:
  ForkDetector process_;
  std::mutex mutex_;
  std::map<int, Context> contexts_;
};

}  // namespace

extern "C" FEEDLINE_API Platform* FL_CUDA_ENTRY() {
  static auto* const platform = new CudaPlatform();  // Batches may outlive static objects.
  return platform;
}

}  // namespace feedline::cuda
