#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <type_traits>
#include <vector>

#include "core/threads/clock.h"
#include "core/threads/process.h"

namespace feedline {

inline constexpr size_t kAlignment = 64;

/// Allocates aligned, uninitialized memory. A large block goes back to the system when it is freed,
/// unless the thread has a pool for it (see `pool_large_blocks_in`).
std::shared_ptr<void> allocate(size_t bytes);

/// Recycles buffers: touching fresh pages costs more than filling them.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  using Allocator = std::function<std::shared_ptr<void>(size_t bytes)>;

  /// A pool without spares suits a framework's pinned memory, where only the framework knows when a
  /// buffer may be used again. If `allocator` returns null, so does `acquire`.
  BufferPool(ptrdiff_t spares_per_field, Allocator allocator)
      : spares_per_field_(spares_per_field), allocator_(std::move(allocator)) {}
  /// Makes a pool of ordinary memory. If a field's large buffers differ in size, as padded batches
  /// do, new ones get room for larger batches, which takes no memory until it is used. Such a field
  /// also keeps one more spare, since a padded batch takes its buffer only when it is complete.
  explicit BufferPool(ptrdiff_t spares_per_field = 2)
      : spares_per_field_(spares_per_field), allocator_(allocate), adds_headroom_(true) {}

  /// Returns a buffer that goes back to the pool with its last reference, and may outlive the pool.
  /// The pool keeps a few spare buffers for each `field`, so that many fields of one size all find
  /// one. A spare may be up to twice as large as asked.
  std::shared_ptr<void> acquire(size_t bytes, uint64_t field = 0);
  /// Frees the spares that have been unused for longer than `age`.
  void drop_spares(Clock::duration age);

 private:
  struct Spare {
    size_t bytes;
    uint64_t field;
    std::shared_ptr<void> memory;
    Clock::time_point released = {};
  };

  static constexpr size_t kVaries = 0;

  Spare take(size_t bytes, uint64_t field);
  size_t size_to_allocate(size_t bytes, uint64_t field);
  void release(Spare spare);

  ptrdiff_t spares_per_field_;
  Allocator allocator_;
  bool adds_headroom_ = false;
  ForkDetector process_;
  std::mutex mutex_;
  /// The oldest comes first.
  std::vector<Spare> spares_;
  /// The size of each field's large buffers, or `kVaries`.
  std::map<uint64_t, size_t> sizes_;
};

/// Returns a pool for `pool_large_blocks_in`. Its owner must call `drop_spares` from time to time.
std::shared_ptr<BufferPool> make_large_block_pool();
/// Makes `allocate` take the calling thread's blocks of 2 to 16 MB from that pool. That covers one
/// float image for detection or diffusion, but not a rare huge photo.
void pool_large_blocks_in(std::shared_ptr<BufferPool> pool);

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
