#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <type_traits>
#include <vector>

#include "core/threads/process.h"

namespace feedline {

inline constexpr size_t kAlignment = 64;

/// Allocates aligned, uninitialized memory. A large block goes back to the system when it is freed.
std::shared_ptr<void> allocate(size_t bytes);

/// Recycles batch buffers: touching fresh pages costs more than filling them.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  using Allocator = std::function<std::shared_ptr<void>(size_t bytes)>;

  /// A pool without spares suits a framework's pinned memory, where only the framework knows when a
  /// buffer may be used again. If `allocator` returns null, so does `acquire`.
  explicit BufferPool(ptrdiff_t spares_per_field = 2, Allocator allocator = allocate)
      : spares_per_field_(spares_per_field), allocator_(std::move(allocator)) {}

  /// Returns a buffer that goes back to the pool with its last reference, and may outlive the pool.
  /// The pool keeps a few spare buffers for each `field`, so that many fields of one size all find
  /// one.
  std::shared_ptr<void> acquire(size_t bytes, uint64_t field = 0);

 private:
  struct Spare {
    size_t bytes;
    uint64_t field;
    std::shared_ptr<void> memory;
  };

  void release(Spare spare);

  ptrdiff_t spares_per_field_;
  Allocator allocator_;
  ForkDetector process_;
  std::mutex mutex_;
  std::vector<Spare> spares_;
};

/// One thread's scratch memory for one sample. The amount that a typical photo needs is reused from
/// sample to sample. `reset` frees whatever a huge image needed beyond that.
class Arena {
 public:
  template <typename T>
    requires std::is_trivially_destructible_v<T>
  std::span<T> array(size_t count) {
    return {static_cast<T*>(take(count * sizeof(T))), count};
  }

  void reset();

 private:
  void* take(size_t bytes);

  std::shared_ptr<void> kept_;
  size_t used_ = 0;
  std::vector<std::shared_ptr<void>> overflow_;
};

/// Resets an arena at the end of a scope.
class ArenaScope {
 public:
  explicit ArenaScope(Arena& arena) : arena_(arena) {}
  ArenaScope(const ArenaScope&) = delete;
  ArenaScope& operator=(const ArenaScope&) = delete;
  ~ArenaScope() { arena_.reset(); }

 private:
  Arena& arena_;
};

}  // namespace feedline
