#include "io/read_monitor.h"

#include <sys/resource.h>

#include <utility>

namespace feedline {

ReadMonitor::Usage ReadMonitor::Usage::so_far() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return {usage.ru_nvcsw, usage.ru_majflt + usage.ru_inblock};
}

ReadMonitor::ReadMonitor(bool counts_waits)
    : outer_(std::exchange(fiber_local(), this)),
      counts_waits_(counts_waits),
      at_start_(counts_waits ? Usage::so_far() : Usage()) {}

ReadMonitor::~ReadMonitor() { fiber_local() = outer_; }

bool ReadMonitor::has_waited() const {
  if (has_file_waited_) return true;
  const Usage now = Usage::so_far();
  if (now.storage_reads > at_start_.storage_reads) return true;  // As through a memory map.
  // A thread also blocks when it allocates memory while many others do. So the switches outside
  // file calls count only for a source that reads in some way of its own.
  return !has_used_file_ && now.switches > at_start_.switches;
}

FileWaitCounter::FileWaitCounter(std::span<char> out) : monitor_(ReadMonitor::current()) {
  if (monitor_ != nullptr && !monitor_->counts_waits_) monitor_ = nullptr;
  if (monitor_ == nullptr) return;
  // A page fault may block on the lock of the address space, so the faults are taken beforehand.
  constexpr size_t kSmallestPage = 4096;
  volatile char* bytes = out.data();
  for (size_t offset = 0; offset < out.size(); offset += kSmallestPage) bytes[offset] = 0;
  if (!out.empty()) bytes[out.size() - 1] = 0;
  switches_ = ReadMonitor::Usage::so_far().switches;
}

FileWaitCounter::~FileWaitCounter() {
  if (monitor_ == nullptr) return;
  monitor_->has_used_file_ = true;
  if (ReadMonitor::Usage::so_far().switches > switches_) monitor_->has_file_waited_ = true;
}

void reserve_for_download(int64_t bytes) {
  ReadMonitor* monitor = ReadMonitor::current();
  while (monitor != nullptr && !monitor->reserve(bytes)) {
    sleep_interruptibly(std::chrono::milliseconds(20));
  }
}

}  // namespace feedline
