#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

namespace feedline {

/// Who has something new to look at.
enum class Wake : uint8_t { kOneWorker, kAllWorkers, kConsumer };

/// Hands out the places in one job: each once to be read, and again whenever its sample is back
/// from elsewhere. Any thread may use it. Devices' threads hold this, and never the job.
class SlotQueue {
 public:
  enum class Readers : uint8_t { kNobodyYet, kWorkers, kFetchers, kRelay };

  explicit SlotQueue(int64_t size) : size_(size) {}

  /// Before all else.
  void set_alarm(std::function<void(Wake)> wake) { wake_ = std::move(wake); }
  void wake(Wake whom) const { wake_(whom); }

  void open_to(Readers readers) {
    readers_ = readers;
    if (readers == Readers::kWorkers) wake_(Wake::kAllWorkers);
  }
  Readers readers() const { return readers_; }
  bool has_unread() const { return next_unread_ < size_; }
  /// Or -1.
  int64_t take_unread() {
    const int64_t slot = next_unread_++;
    return slot < size_ ? slot : -1;
  }

  bool has_work() const {
    return (readers_ == Readers::kWorkers && has_unread()) || (!is_cancelled_ && waiting_ > 0);
  }
  /// For a worker, or -1.
  int64_t take_work() {
    if (const int64_t slot = readers_ == Readers::kWorkers ? take_unread() : -1; slot >= 0) {
      return slot;
    }
    if (!has_work()) return -1;
    const std::scoped_lock lock(mutex_);
    if (returned_.empty()) return -1;
    const int64_t slot = returned_.back();
    returned_.pop_back();
    --waiting_;
    return slot;
  }
  /// A worker may have the slot before this returns.
  void give_back(int64_t slot) {
    {
      const std::scoped_lock lock(mutex_);
      returned_.push_back(slot);
      ++waiting_;
    }
    wake_(Wake::kOneWorker);
  }

  void cancel() {
    next_unread_ = size_;
    is_cancelled_ = true;
  }
  bool is_cancelled() const { return is_cancelled_; }

 private:
  const int64_t size_;
  std::function<void(Wake)> wake_;
  std::atomic<Readers> readers_ = Readers::kNobodyYet;
  std::atomic<int64_t> next_unread_ = 0;
  std::atomic<bool> is_cancelled_ = false;

  std::mutex mutex_;
  std::vector<int64_t> returned_;
  std::atomic<int64_t> waiting_ = 0;
};

}  // namespace feedline
