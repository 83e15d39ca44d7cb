#pragma once

#include <cstdint>
#include <span>

#include "core/threads/fibers.h"

namespace feedline {

/// Observes the reads that a thread or a fiber makes during its lifetime, however deep in a source.
class ReadMonitor {
 public:
  /// Only with `counts_waits` does it look at local files, which takes system calls.
  explicit ReadMonitor(bool counts_waits);
  ReadMonitor(const ReadMonitor&) = delete;
  ReadMonitor& operator=(const ReadMonitor&) = delete;
  virtual ~ReadMonitor();

  /// Returns the caller's monitor, or null.
  static ReadMonitor* current() { return static_cast<ReadMonitor*>(fiber_local()); }

  /// Called before each request to remote storage.
  virtual void note_request() {}
  /// Called before a download of `bytes` takes memory. Returns whether it may do so now. It does
  /// not wait, and another thread may call it while the monitored one waits for the download.
  virtual bool reserve(int64_t /*bytes*/) { return true; }

  /// Returns whether the reads so far have waited for local storage. It needs `counts_waits`.
  bool has_waited() const;

 private:
  friend class FileWaitCounter;

  /// What the kernel has counted for a thread.
  struct Usage {
    int64_t switches = 0;  ///< Unlike the clock, these tell a blocked read from a busy core.
    int64_t storage_reads = 0;

    static Usage so_far();
  };

  void* outer_;
  bool counts_waits_;
  Usage at_start_;
  bool has_used_file_ = false;
  bool has_file_waited_ = false;
};

/// Tells the current monitor whether the system calls in its scope wait for a file.
class FileWaitCounter {
 public:
  /// The calls may overwrite `out`.
  explicit FileWaitCounter(std::span<char> out = {});
  FileWaitCounter(const FileWaitCounter&) = delete;
  FileWaitCounter& operator=(const FileWaitCounter&) = delete;
  ~FileWaitCounter();

 private:
  ReadMonitor* monitor_;
  int64_t switches_ = 0;
};

/// Waits until the current monitor, if any, lets a download of `bytes` take memory.
void reserve_for_download(int64_t bytes);

}  // namespace feedline
