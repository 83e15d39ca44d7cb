#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <utility>

namespace feedline {

/// Owns a file descriptor. A negative one stands for none.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// Returns whether under a quarter of the process's descriptors are in use. The kernel gives out
/// the lowest free number, so the one that was opened last tells.
inline bool has_spare_descriptors(const Descriptor& latest) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(latest.get()) < limit.rlim_cur / 4;
}

}  // namespace feedline
