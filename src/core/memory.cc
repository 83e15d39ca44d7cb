#include "core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "core/geometry.h"

namespace feedline {
namespace {

// malloc would keep blocks of up to 32 MB in each thread's heap after they are freed.
constexpr size_t kMapFrom = size_t{2} << 20;

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kArenaBytes = 0;  // Separate allocations let the sanitizer see every overrun.
#else
constexpr size_t kArenaBytes = kMapFrom - 4096;
#endif

// The limit is needed because a user's step may invent any number of field names.
constexpr size_t kMaxSpares = 256;

}  // namespace

std::shared_ptr<void> allocate(size_t bytes) {
  if (bytes >= kMapFrom) {
    void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    madvise(block, bytes, MADV_HUGEPAGE);
    return {block, [bytes](void* mapped) { munmap(mapped, bytes); }};
  }
  // Align by hand, since glibc's aligned allocation fragments the heap, which then grows for ever.
  size_t space = bytes + kAlignment;
  void* const block = std::malloc(space);
  if (block == nullptr) throw std::bad_alloc();
  void* start = block;
  return {std::align(kAlignment, bytes, start, space), [block](void*) { std::free(block); }};
}

std::shared_ptr<void> BufferPool::acquire(size_t bytes, uint64_t field) {
  if (spares_per_field_ == 0) return allocator_(bytes);
  std::shared_ptr<void> memory;
  {
    const std::scoped_lock lock(mutex_);
    const auto spare = std::ranges::find_if(
        spares_, [&](const Spare& kept) { return kept.bytes == bytes && kept.field == field; });
    if (spare != spares_.end()) {
      memory = std::move(spare->memory);
      spares_.erase(spare);
    }
  }
  if (!memory) memory = allocator_(bytes);
  if (!memory) return nullptr;
  void* start = memory.get();
  return {start,
          [pool = weak_from_this(), spare = Spare{bytes, field, std::move(memory)}](void*) mutable {
            if (const auto alive = pool.lock()) alive->release(std::move(spare));
          }};
}

void BufferPool::release(Spare spare) {
  if (process_.forked()) return;  // The mutex may have been held at the fork.
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(spares_, spare.field, &Spare::field) >= spares_per_field_) {
    spares_.erase(std::ranges::find(spares_, spare.field, &Spare::field));
  }
  if (spares_.size() == kMaxSpares) spares_.erase(spares_.begin());
  spares_.push_back(std::move(spare));
}

void Arena::reset() {
  used_ = 0;
  overflow_.clear();
}

void* Arena::take(size_t bytes) {
  if (used_ + bytes >= kArenaBytes) return overflow_.emplace_back(allocate(bytes)).get();
  if (!kept_) kept_ = allocate(kArenaBytes);
  void* start = static_cast<char*>(kept_.get()) + used_;
  used_ += round_up(bytes, kAlignment);
  return start;
}

}  // namespace feedline
