#include "core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <new>

#include "core/geometry.h"

namespace feedline {
namespace {

// malloc would keep blocks of up to 32 MB in each thread's heap after they are freed.
constexpr size_t kMapFrom = size_t{2} << 20;
constexpr size_t kPoolUpTo = size_t{16} << 20;

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kArenaBytes = 0;  // Separate allocations let the sanitizer see every overrun.
#else
constexpr size_t kArenaBytes = kMapFrom - 4096;
#endif

// The limit is needed because a user's step may invent any number of field names.
constexpr size_t kMaxSpares = 256;

thread_local std::shared_ptr<BufferPool> large_blocks;

std::shared_ptr<void> map_block(size_t bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) throw std::bad_alloc();
  madvise(block, bytes, MADV_HUGEPAGE);
  return {block, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace

std::shared_ptr<BufferPool> make_large_block_pool() {
  return std::make_shared<BufferPool>(kMaxSpares, map_block);
}

void pool_large_blocks_in(std::shared_ptr<BufferPool> pool) { large_blocks = std::move(pool); }

std::shared_ptr<void> allocate(size_t bytes) {
  if (bytes >= kMapFrom) {
    return large_blocks && bytes <= kPoolUpTo ? large_blocks->acquire(bytes) : map_block(bytes);
  }
  // Align by hand, since glibc's aligned allocation fragments the heap, which then grows for ever.
  size_t space = bytes + kAlignment;
  void* const block = std::malloc(space);
  if (block == nullptr) throw std::bad_alloc();
  void* start = block;
  return {std::align(kAlignment, bytes, start, space), [block](void*) { std::free(block); }};
}

std::shared_ptr<void> BufferPool::acquire(size_t bytes, uint64_t field) {
  if (spares_per_field_ == 0 || process_.forked()) return allocator_(bytes);
  Spare spare = take(bytes, field);
  if (!spare.memory) spare.memory = allocator_(spare.bytes);
  void* start = spare.memory.get();
  if (start == nullptr) return nullptr;
  return {start, [pool = weak_from_this(), spare = std::move(spare)](void*) mutable {
            if (const auto alive = pool.lock()) alive->release(std::move(spare));
          }};
}

// Returns the smallest spare that fits, or one without memory. Among equals it takes the newest, so
// that a surplus grows old.
BufferPool::Spare BufferPool::take(size_t bytes, uint64_t field) {
  const std::scoped_lock lock(mutex_);
  auto best = spares_.end();
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    const bool fits = spare->field == field && spare->bytes >= bytes && spare->bytes / 2 <= bytes;
    if (fits && (best == spares_.end() || spare->bytes <= best->bytes)) best = spare;
  }
  if (best == spares_.end()) return {size_to_allocate(bytes, field), field, nullptr};
  Spare found = std::move(*best);
  spares_.erase(best);
  return found;
}

// Without headroom, each batch that is larger than the spares would map a buffer and evict another.
size_t BufferPool::size_to_allocate(size_t bytes, uint64_t field) {
  if (!adds_headroom_ || bytes <= kPoolUpTo || bytes > SIZE_MAX / 2) return bytes;
  if (sizes_.size() == kMaxSpares) sizes_.clear();
  size_t& usual = sizes_.try_emplace(field, bytes).first->second;
  // A smaller one may be only an epoch's last batch.
  if (bytes <= usual) return bytes;
  usual = kVaries;
  return bytes + bytes / 3;
}

void BufferPool::release(Spare spare) {
  if (process_.forked()) return;  // The mutex may have been held at the fork.
  std::shared_ptr<void> evicted;  // Declared first, so that it is freed after the unlock.
  const std::scoped_lock lock(mutex_);
  const auto size = sizes_.find(spare.field);
  const ptrdiff_t most =
      spares_per_field_ + (size != sizes_.end() && size->second == kVaries ? 1 : 0);
  const bool has_enough = std::ranges::count(spares_, spare.field, &Spare::field) >= most;
  if (has_enough || spares_.size() == kMaxSpares) {
    const auto oldest =
        has_enough ? std::ranges::find(spares_, spare.field, &Spare::field) : spares_.begin();
    // Padded batches differ in size, and the oldest spare can stand in for a somewhat smaller one.
    const auto is_covered = [&](const Spare& other) {
      return other.field == oldest->field && other.bytes < oldest->bytes &&
             other.bytes >= oldest->bytes / 2;
    };
    const auto covered = std::ranges::find_if(spares_, is_covered);
    const auto victim = covered != spares_.end() ? covered : oldest;
    evicted = std::move(victim->memory);
    spares_.erase(victim);
  }
  spare.released = Clock::now();
  spares_.push_back(std::move(spare));
}

void BufferPool::drop_spares(Clock::duration age) {
  std::vector<Spare> dropped;  // Declared first, so that they are freed after the unlock.
  const std::scoped_lock lock(mutex_);
  const auto recent = std::ranges::lower_bound(spares_, Clock::now() - age, {}, &Spare::released);
  std::move(spares_.begin(), recent, std::back_inserter(dropped));
  spares_.erase(spares_.begin(), recent);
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
