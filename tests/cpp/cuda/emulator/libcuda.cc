// A libcuda.so.1 for tests, which runs the kernels' bodies on the CPU. It uses all the freedom that
// CUDA allows: streams run late or early, blocks and threads run in any order, and fresh memory
// holds garbage. A misuse that a GPU might tolerate ends the process.

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "controls.h"
#include "entry.h"
#include "queue.h"

using feedline::cuda::Launch;
using feedline::cuda::emulator::Entry;
using feedline::cuda::emulator::Queue;

struct CUctx_st {
  int gpu = 0;
  std::shared_ptr<Queue> default_stream = std::make_shared<Queue>();
};
struct CUstream_st {
  CUcontext context;
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
};
struct CUevent_st {
  CUcontext context;
  Queue::Point point;
};
struct CUmemPoolHandle_st {};

namespace {

/// The sizes of allocations, by their start address.
using Blocks = std::map<uintptr_t, size_t>;

struct Machine {
  std::atomic<bool> is_initialized = false;
  std::mutex mutex;
  std::map<std::string, int64_t, std::less<>> values{
      {"gpus", 2},      {"memory", INT64_MAX}, {"launches_left", -1}, {"skipped_launch", -1},
      {"allocated", 0}, {"peak", 0},           {"objects", 0},        {"idle", 0},
      {"late", 0},      {"capturing", 0},      {"pinned", 0}};
  std::array<CUctx_st, 2> contexts{{{0}, {1}}};
  Blocks on_gpu;
  Blocks pinned;
  std::mt19937 random{std::random_device()()};
  std::map<int, std::vector<std::vector<int>>> thread_orders;
};

Machine& machine() {
  static auto* const only = new Machine();
  return *only;
}

int64_t& value(const char* name) { return machine().values.at(name); }

struct ContextStack {
  std::array<CUcontext, 8> below{};
  size_t depth = 0;
  CUcontext current = nullptr;
};
thread_local ContextStack contexts;

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "emulated CUDA: %s\n", rule);
  std::abort();
}

bool lies_in(const Blocks& blocks, uintptr_t start, size_t bytes) {
  const auto after = blocks.upper_bound(start);
  if (after == blocks.begin()) return false;
  return start + bytes <= std::prev(after)->first + std::prev(after)->second;
}

template <typename T = void>
T* pointer(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

std::vector<int> shuffled(int count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, machine().random);
  return order;
}

std::span<const int> thread_order(int count) {
  auto& orders = machine().thread_orders[count];
  while (orders.size() < 64) orders.push_back(shuffled(count));
  return orders[machine().random() % orders.size()];
}

Queue& queue_of(CUstream stream) {
  if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
    return *contexts.current->default_stream;
  }
  require(stream->context == contexts.current, "a stream of another GPU");
  return *stream->queue;
}

bool is_capturing(CUstream stream) {
  return stream != nullptr && stream == pointer<CUstream_st>(value("capturing"));
}

void enqueue(CUstream stream, std::function<void()> step) {
  if (value("idle") != 0) return;
  Queue& queue = queue_of(stream);
  queue.add(std::move(step));
  if (value("late") == 0 && machine().random() % 8 == 0) queue.end().reach();
}

/// Runs the body of a call that needs a current context.
template <typename Body>
CUresult call(Body body) {
  const std::scoped_lock lock(machine().mutex);
  require(contexts.current != nullptr, "a call without a context");
  if (value("launches_left") == 0) return CUDA_ERROR_ILLEGAL_ADDRESS;
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return CUDA_SUCCESS;
  } else {
    return body();
  }
}

template <typename T>
T* counted(T object) {
  ++value("objects");
  return new T(std::move(object));
}

template <typename T>
CUresult destroy(T* object) {
  const std::scoped_lock lock(machine().mutex);
  --value("objects");
  delete object;
  return CUDA_SUCCESS;
}

void* make_block(Blocks& blocks, size_t bytes) {
  void* block = nullptr;
  require(bytes > 0 && posix_memalign(&block, 256, bytes) == 0, "an absurd size");
  if (value("idle") == 0) std::memset(block, 0xCD, bytes);
  blocks[reinterpret_cast<uintptr_t>(block)] = bytes;
  return block;
}

size_t free_block(Blocks& blocks, uintptr_t address) {
  require(blocks.contains(address), "freeing what is not allocated");
  const size_t bytes = blocks.extract(address).mapped();
  if (value("idle") == 0) explicit_bzero(pointer(address), bytes);
  std::free(pointer(address));
  return bytes;
}

void run_kernel(const Entry& kernel, const Launch& jobs, int blocks) {
  const auto on_gpu = [&](const void* table, size_t each) {
    return lies_in(machine().on_gpu, reinterpret_cast<uintptr_t>(table), jobs.job_count * each);
  };
  require(on_gpu(jobs.jobs, kernel.job_bytes) && on_gpu(jobs.first_blocks, sizeof(int32_t)),
          "jobs that are not in the GPU's memory");
  for (const int block : shuffled(blocks)) kernel.run(jobs, block, thread_order);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

int64_t fl_emulator_get(const char* name) {
  const std::scoped_lock lock(machine().mutex);
  return value(name);
}

void fl_emulator_set(const char* name, int64_t number) {
  const std::scoped_lock lock(machine().mutex);
  value(name) = number;
}

CUresult cuGetErrorName(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "an emulated failure";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned /*flags*/) {
  machine().is_initialized = true;
  return fl_emulator_get("gpus") > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  if (!machine().is_initialized) return CUDA_ERROR_NOT_INITIALIZED;
  *count = static_cast<int>(fl_emulator_get("gpus"));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int number) {
  if (!machine().is_initialized) return CUDA_ERROR_NOT_INITIALIZED;
  *device = number;
  return number < fl_emulator_get("gpus") ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int* answer, CUdevice_attribute attribute, CUdevice /*device*/) {
  require(attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, "an attribute it lacks");
  *answer = 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  std::snprintf(name, length, "Emulated GPU %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = &machine().contexts.at(device);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  contexts.below.at(contexts.depth++) = std::exchange(contexts.current, context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = std::exchange(contexts.current, contexts.below.at(--contexts.depth));
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  if (contexts.current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *device = contexts.current->gpu;
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* /*mode*/) { return CUDA_SUCCESS; }

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return call([&] {
    constexpr uint32_t kFatBinary = 0xBA55ED50;
    require(*static_cast<const uint32_t*>(image) == kFatBinary, "a module that is no fat binary");
    *module = static_cast<CUmodule>(const_cast<void*>(image));
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  static void* const self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  *function = static_cast<CUfunction>(dlsym(self, name));
  return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  require(flags == CU_STREAM_NON_BLOCKING, "a stream that waits for the default one");
  return call([&] { *stream = counted(CUstream_st{contexts.current}); });
}

CUresult cuStreamDestroy(CUstream stream) {
  call([&] { stream->queue->end().reach(); });
  return destroy(stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call([&] { queue_of(stream).end().reach(); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return call([&] { enqueue(stream, [point = event->point] { point.reach(); }); });
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return call([&] { *event = counted(CUevent_st{contexts.current, {}}); });
}

CUresult cuEventDestroy(CUevent event) { return destroy(event); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  require(event->context == contexts.current, "an event of another GPU");
  return call([&] {
    require(!is_capturing(stream), "an event in the user's graph");
    event->point = queue_of(stream).end();
  });
}

CUresult cuEventQuery(CUevent event) {
  return call([&] {
    if (value("late") == 0) event->point.reach();
    return event->point.is_reached() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return call([&] {
    *status =
        is_capturing(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call([&] { event->point.reach(); });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return call([&] {
    value("pinned") += static_cast<int64_t>(bytes);
    *memory = make_block(machine().pinned, bytes);
  });
}

CUresult cuMemFreeHost(void* memory) {
  const std::scoped_lock lock(machine().mutex);
  free_block(machine().pinned, reinterpret_cast<uintptr_t>(memory));
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return call([&] {
    require(properties->location.id == contexts.current->gpu, "a pool on another GPU");
    *pool = counted(CUmemPoolHandle_st{});
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) { return destroy(pool); }

CUresult cuMemPoolSetAttribute(CUmemoryPool /*pool*/, CUmemPool_attribute /*name*/, void* /*to*/) {
  return call([] {});
}

CUresult cuMemPoolTrimTo(CUmemoryPool /*pool*/, size_t /*bytes*/) {
  return call([] {});
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* memory, size_t bytes, CUmemoryPool /*pool*/,
                                 CUstream stream) {
  return call([&] {
    const int64_t total = value("allocated") + static_cast<int64_t>(bytes);
    if (total > value("memory")) return CUDA_ERROR_OUT_OF_MEMORY;
    value("allocated") = total;
    value("peak") = std::max(value("peak"), total);
    void* block = make_block(machine().on_gpu, bytes);
    // Until the stream gets here, the memory may still belong to an earlier allocation.
    enqueue(stream, [block, bytes] { std::memset(block, 0xCD, bytes); });
    *memory = reinterpret_cast<uintptr_t>(block);
    return CUDA_SUCCESS;
  });
}

// Freeing as early as allowed is the worst case for remaining users, and as late as allowed for the
// memory limit.
CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
  return call([&] {
    queue_of(stream).add([memory] {
      value("allocated") -= static_cast<int64_t>(free_block(machine().on_gpu, memory));
    });
    if (value("late") == 0) queue_of(stream).end().reach();
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call([&] {
    const Blocks& on_gpu = machine().on_gpu;
    require(lies_in(on_gpu, from, bytes) || lies_in(machine().pinned, from, bytes),
            "a copy from memory that is not pinned");
    const auto check = [&on_gpu, bytes, reads = lies_in(on_gpu, from, bytes),
                        writes = lies_in(on_gpu, to, bytes), from, to] {
      require((reads || writes) && reads == lies_in(on_gpu, from, bytes) &&
                  writes == lies_in(on_gpu, to, bytes),
              "a copy outside the GPU's live memory");
    };
    enqueue(stream, [=] {
      check();
      std::memcpy(pointer(to), pointer(from), bytes);
    });
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z,
                        unsigned shared_bytes, CUstream stream, void** arguments, void** extra) {
  return call([&] {
    const auto* kernel = reinterpret_cast<const Entry*>(function);
    require(blocks_y * blocks_z * threads_y * threads_z == 1 && shared_bytes == 0 &&
                extra == nullptr && blocks > 0 && blocks <= INT32_MAX &&
                static_cast<int>(threads) == kernel->threads && threads <= 1024,
            "a launch of the wrong shape");
    --value("launches_left");
    --value("skipped_launch");
    if (value("launches_left") == 0 || value("skipped_launch") == 0) return;
    enqueue(stream, [kernel, jobs = *static_cast<const Launch*>(arguments[0]), blocks] {
      run_kernel(*kernel, jobs, static_cast<int>(blocks));
    });
  });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
