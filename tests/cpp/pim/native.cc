#include "pim/native.h"

#include <dlfcn.h>

#include <algorithm>
#include <condition_variable>
#include <csetjmp>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "core/fail.h"
#include "executors/pim/simulator/memory.h"
#include "executors/pim/simulator/sdk/services.h"

namespace feedline::test {
namespace {

using namespace pim;

/// What the tasklets of one launch share. DMA takes no lock, so that TSan sees races in MRAM too.
struct NativeDpu {
  struct Barrier {
    int waiting = 0;
    int64_t openings = 0;
  };

  std::span<uint8_t> mram;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<uintptr_t, Barrier> barriers;
  /// Each block is a separate allocation, so that ASan sees its end.
  std::vector<std::vector<uint8_t>> heap;
  size_t heap_bytes = 0;
  std::string failure;
};

thread_local NativeDpu* dpu = nullptr;
thread_local uintptr_t tasklet = 0;
/// Where a tasklet jumps when the launch fails, since no exception may cross the program's C code.
thread_local std::jmp_buf abort_point;

uint8_t* pointer(uintptr_t address) {
  return reinterpret_cast<uint8_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void transfer(bool write, uintptr_t wram, uintptr_t mram, uintptr_t bytes) {
  check_dma(wram, mram, bytes);
  const size_t offset = mram - kFlMramBase;
  const size_t inside = std::min(bytes, dpu->mram.size() - std::min(offset, dpu->mram.size()));
  if (write) {
    if (inside != bytes) fail<Trap>("a write to MRAM far after the output");
    std::memcpy(&dpu->mram[offset], pointer(wram), bytes);
  } else {
    if (inside != 0) std::memcpy(pointer(wram), &dpu->mram[offset], inside);
    poison({pointer(wram) + inside, bytes - inside}, offset + inside);
  }
}

template <typename Condition>
void wait(std::unique_lock<std::mutex>& lock, Condition ready) {
  dpu->changed.wait(lock, [&] { return ready() || !dpu->failure.empty(); });
  if (!dpu->failure.empty()) throw Trap(dpu->failure);
}

uintptr_t serve_locked(FlService service, uintptr_t a) {
  std::unique_lock lock(dpu->mutex);
  switch (service) {
    case kFlAllocate:
      dpu->heap_bytes += a;
      if (dpu->heap_bytes > kWramBytes) fail<Trap>("a heap overflow");
      poison(dpu->heap.emplace_back(a), 0);
      return reinterpret_cast<uintptr_t>(dpu->heap.back().data());
    case kFlResetHeap:
      dpu->heap.clear();
      dpu->heap_bytes = 0;
      return 0;
    case kFlBarrier: {
      NativeDpu::Barrier& barrier = dpu->barriers[a];
      const int64_t openings = barrier.openings;
      if (++barrier.waiting == *pointer(a)) {
        barrier = {.openings = openings + 1};
        dpu->changed.notify_all();
      }
      wait(lock, [&] { return barrier.openings != openings; });
      return 0;
    }
    case kFlLock:
      wait(lock, [&] { return *pointer(a) == 0; });
      [[fallthrough]];
    case kFlTryLock:
      return std::exchange(*pointer(a), 1) == 0;
    case kFlUnlock:
      *pointer(a) = 0;
      dpu->changed.notify_all();
      return 0;
    case kFlHalt:
      fail<Trap>("a call of halt");
    default:  // The performance counter is always 0.
      return 0;
  }
}

void run_tasklet(NativeDpu* shared, int id, int (*entry)()) {
  dpu = shared;
  tasklet = id;
  if (setjmp(abort_point) == 0) entry();
}

}  // namespace

extern "C" [[gnu::visibility("default")]] uintptr_t fl_native_service(FlService service,
                                                                      uintptr_t a, uintptr_t b,
                                                                      uintptr_t c) {
  try {
    if (service == kFlMe) return tasklet;
    if (service != kFlMramRead && service != kFlMramWrite) return serve_locked(service, a);
    transfer(service == kFlMramWrite, a, b, c);
    return 0;
  } catch (const Trap& trap) {
    const std::scoped_lock lock(dpu->mutex);
    if (dpu->failure.empty()) dpu->failure = fmt::format("tasklet {}: {}", tasklet, trap.what());
    dpu->changed.notify_all();
  }
  std::longjmp(abort_point, 1);
}

void run_native(std::string_view program, const FlLaunch& launch, std::span<uint8_t> mram) {
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  const std::string path = fmt::format("{}/native_{}.so", FEEDLINE_PIM_OUTPUT, program);
  void* const module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) fail<DeviceError>("{}", dlerror());
  *static_cast<FlLaunch*>(dlsym(module, "launch")) = launch;
  const auto entry = reinterpret_cast<int (*)()>(dlsym(module, "main"));
  NativeDpu shared{.mram = mram};
  {
    std::vector<std::jthread> threads;
    threads.reserve(kTasklets);
    for (int id = 0; id < kTasklets; ++id) threads.emplace_back(run_tasklet, &shared, id, entry);
  }
  dlclose(module);
  if (!shared.failure.empty()) fail<Trap>("Pim: the program {}, {}", program, shared.failure);
}

}  // namespace feedline::test
