#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

namespace feedline {

/// Which threads to wake.
enum class Wake : uint8_t { kOneWorker, kAllWorkers, kConsumer };

/// Hands out the slots of one job: each once to be read, and again whenever its sample is back from
/// a fetcher or an executor. Any thread may use it. Executors' threads hold this queue rather than
/// the job, so that they do not keep a cancelled job's memory alive.
class SlotQueue {
 public:
  /// Who reads the samples.
  enum class Readers : uint8_t { kUndecided, kWorkers, kFetchers, kExecutor };
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;
  };

  explicit SlotQueue(int64_t size) : size_(size) {}

  int64_t size() const { return size_; }

  /// Sets the function that `wake` calls. The scheduler does this before anything else.
  void set_waker(std::function<void(Wake)> wake) { wake_ = std::move(wake); }
  void wake(Wake whom) const { wake_(whom); }

  void open_to(Readers readers) {
    readers_ = readers;
    if (readers == Readers::kWorkers) wake_(Wake::kAllWorkers);
  }
  Readers readers() const { return readers_; }
  bool has_unread() const { return next_unread_ < size_; }
  /// Claims the next unread slot. Returns -1 if none remains.
  int64_t take_unread() {
    const int64_t slot = next_unread_++;
    return slot < size_ ? slot : -1;
  }

  bool has_work() const {
    return (readers_ == Readers::kWorkers && has_unread()) || (!is_cancelled_ && ready_count_ > 0);
  }
  /// Claims up to `most` consecutive slots for a worker thread. The range is empty if none needs a
  /// worker now.
  Range take_work(int64_t most) {
    if (readers_ == Readers::kWorkers) {
      const int64_t first = next_unread_.fetch_add(most);
      if (first < size_) return {first, std::min(first + most, size_)};
    }
    if (!has_work()) return {};
    const std::scoped_lock lock(mutex_);
    if (ready_.empty()) return {};
    const int64_t slot = ready_.back();
    ready_.pop_back();
    --ready_count_;
    return {slot, slot + 1};
  }
  /// Queues a slot for the worker threads. One of them may have it before this returns.
  void give_to_workers(int64_t slot) { give_to_workers({&slot, 1}); }
  void give_to_workers(std::span<const int64_t> slots) {
    {
      const std::scoped_lock lock(mutex_);
      ready_.insert(ready_.end(), slots.begin(), slots.end());
      ready_count_ += std::ssize(slots);
    }
    // Waking a thread takes as long as finishing several small samples.
    constexpr size_t kSlotsPerWake = 16;
    for (size_t woken = 0; woken < slots.size(); woken += kSlotsPerWake) wake_(Wake::kOneWorker);
  }

  void cancel() {
    next_unread_ = size_;
    is_cancelled_ = true;
  }
  bool is_cancelled() const { return is_cancelled_; }

 private:
  const int64_t size_;
  std::function<void(Wake)> wake_;
  std::atomic<Readers> readers_ = Readers::kUndecided;
  std::atomic<int64_t> next_unread_ = 0;
  std::atomic<bool> is_cancelled_ = false;

  std::mutex mutex_;
  std::vector<int64_t> ready_;
  std::atomic<int64_t> ready_count_ = 0;
};

}  // namespace feedline
