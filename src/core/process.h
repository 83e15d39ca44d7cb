#pragma once

#include <unistd.h>

#include <memory>
#include <mutex>

namespace feedline {

/// Remembers the process that made it.
class ProcessMark {
 public:
  bool forked() const { return getpid() != pid_; }

 private:
  pid_t pid_ = getpid();
};

/// A recursive mutex that a forked child finds unlocked: its holder does not exist there.
class ForkSafeMutex {
 public:
  void lock() {
    if (process_.forked()) {
      std::construct_at(&mutex_);
      process_ = {};
    }
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

 private:
  ProcessMark process_;
  std::recursive_mutex mutex_;
};

}  // namespace feedline
