#pragma once

#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <string_view>

namespace feedline {

/// Empty if it is not set.
inline std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Remembers the process that made it.
class ForkDetector {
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
  ForkDetector process_;
  std::recursive_mutex mutex_;
};

}  // namespace feedline
