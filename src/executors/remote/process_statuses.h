#pragma once

#include <sys/mman.h>

#include <atomic>
#include <memory>
#include <new>

#include "ops/operator.h"

namespace feedline {

/// What a worker process is doing. The trainer reads it to explain a stall or a death.
struct alignas(64) ProcessStatus {
  /// The position of the current sample in its request, or -1 between samples.
  std::atomic<int64_t> position = -1;
  /// The current step, or null while the sample is read. A fork keeps the operators' addresses.
  std::atomic<const Operator*> step = nullptr;
  /// How the worker ended, as `waitpid` reports it, or -1.
  std::atomic<int> wait_status = -1;
};

/// The statuses of a loader's worker processes, in memory that later forks have in common. Copies
/// refer to the same memory.
class ProcessStatuses {
 public:
  explicit ProcessStatuses(int count) : count_(count) {
    const size_t bytes = count * sizeof(ProcessStatus);
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    statuses_.reset(static_cast<ProcessStatus*>(memory),
                    [bytes](ProcessStatus* mapped) { munmap(mapped, bytes); });
    std::uninitialized_default_construct_n(statuses_.get(), count);
  }

  int size() const { return count_; }
  ProcessStatus& operator[](int worker) const { return statuses_.get()[worker]; }

 private:
  int count_;
  std::shared_ptr<ProcessStatus> statuses_;
};

}  // namespace feedline
