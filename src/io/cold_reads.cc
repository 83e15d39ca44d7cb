#include "io/cold_reads.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include <atomic>
#include <mutex>
#include <unordered_set>

#include "core/hash.h"

namespace feedline {
namespace {

// The kernel drops only whole folios, which may be this large.
constexpr int64_t kBlockBytes = 2 << 20;

std::atomic<bool> are_cold = false;

/// Tracks one pass over the data, so that each block is dropped only once. Dropping it at every
/// read would discard what the kernel has read ahead.
class DataPass {
 public:
  /// Records a read. A read that has been made before starts a new pass.
  void note_read(uint64_t key) {
    const std::scoped_lock lock(mutex_);
    if (reads_.insert(key).second) return;
    reads_ = {key};
    blocks_.clear();
  }

  bool is_new_block(uint64_t key) {
    const std::scoped_lock lock(mutex_);
    return blocks_.insert(key).second;
  }

  void forget() {
    const std::scoped_lock lock(mutex_);
    reads_ = {};
    blocks_ = {};
  }

 private:
  std::mutex mutex_;
  std::unordered_set<uint64_t> reads_;
  std::unordered_set<uint64_t> blocks_;
};

DataPass& current_pass() {
  static auto* const pass = new DataPass();  // Never freed, since a worker may outlive `main`.
  return *pass;
}

}  // namespace

void set_cold_reads(bool on) {
  // A child could inherit the pass's mutex while it is held.
  static std::once_flag once;
  std::call_once(once, [] { pthread_atfork(nullptr, nullptr, [] { are_cold = false; }); });
  if (are_cold.exchange(on) != on) current_pass().forget();
}

void before_read(int descriptor, int64_t offset, int64_t count) {
  if (!are_cold.load(std::memory_order_relaxed)) return;
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return;
  const uint64_t file = mix_bits(mix_bits(status.st_dev) + status.st_ino);
  current_pass().note_read(file + offset);
  for (int64_t block = offset / kBlockBytes; block * kBlockBytes < offset + count; ++block) {
    if (!current_pass().is_new_block(file + block)) continue;
    posix_fadvise(descriptor, block * kBlockBytes, kBlockBytes, POSIX_FADV_DONTNEED);
  }
}

}  // namespace feedline
