#pragma once

#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <string_view>

namespace feedline {

/// Returns an environment variable's value, or "" if it is not set.
inline std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Tells whether the current process is a fork of the one that made this object.
class ForkDetector {
 public:
  bool forked() const { return getpid() != pid_; }

 private:
  pid_t pid_ = getpid();
};

/// A recursive mutex that a forked child finds unlocked, since its holder does not exist there.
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
