#include "executors/cuda/host/host_buffers.h"

#include <bit>
#include <mutex>

#include "core/memory.h"

namespace feedline::cuda {
namespace {

/// A pool that, unlike BufferPool, limits its spares by their bytes.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  std::shared_ptr<void> acquire(size_t bytes) {
    if (bytes > kMaxKept / 4) return allocate(bytes);
    Spare spare = take(std::bit_ceil(bytes));
    if (!spare.memory) spare.memory = allocate(spare.bytes);
    void* start = spare.memory.get();
    return {start, [pool = weak_from_this(), spare = std::move(spare)](void*) mutable {
              if (const auto alive = pool.lock()) alive->keep(std::move(spare));
            }};
  }

 private:
  static constexpr size_t kMaxKept = size_t{64} << 20;
  static constexpr size_t kMaxSpares = 1024;

  struct Spare {
    size_t bytes;
    std::shared_ptr<void> memory;
  };

  /// Takes the most recently returned buffer of that size, which may still be in the cache.
  Spare take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    for (auto spare = spares_.end(); spare != spares_.begin();) {
      if ((--spare)->bytes != bytes) continue;
      Spare found = std::move(*spare);
      spares_.erase(spare);
      kept_ -= bytes;
      return found;
    }
    return {bytes, nullptr};
  }

  void keep(Spare spare) {
    if (process_.forked()) return;  // The mutex may have been held at the fork.
    const std::scoped_lock lock(mutex_);
    kept_ += spare.bytes;
    spares_.push_back(std::move(spare));
    while (kept_ > kMaxKept || spares_.size() > kMaxSpares) {
      kept_ -= spares_.front().bytes;
      spares_.erase(spares_.begin());
    }
  }

  ForkDetector process_;
  std::mutex mutex_;
  std::vector<Spare> spares_;
  size_t kept_ = 0;
};

}  // namespace

std::shared_ptr<void> acquire_host_buffer(size_t bytes) {
  thread_local const auto pool = std::make_shared<Pool>();
  return pool->acquire(bytes);
}

Array compute_planes(Chain chain, Rect window, Backend& cpu) {
  if (window != Rect::of(chain.type().size)) chain.append(Copy{window});
  chain.set_layout(Layout::kCHW);
  const Array shape_only(chain.type().dtype, chain.shape(), nullptr);
  Array planes(shape_only.dtype(), shape_only.shape(), acquire_host_buffer(shape_only.byte_size()));
  cpu.run(chain, planes);
  return planes;
}

}  // namespace feedline::cuda
