#include "runtime/read_ahead.h"

#include <sys/resource.h>

#include <algorithm>
#include <system_error>

#include "runtime/job.h"

namespace feedline {
namespace {

using namespace std::chrono_literals;

// A worker takes a photo every 0.5 ms, so 64 fetchers hide a latency of 30 ms. The total is limited
// because each fetcher may have a connection open.
constexpr int kFetchersPerWorker = 64;
constexpr int kMostFetchersByDefault = 128;
constexpr int64_t kMostBacklogBytes = 256'000'000;
constexpr int64_t kMostBytesAhead = 512'000'000;

constexpr auto kSlowRead = 100us;
// The fetchers take over if more than one read in 32 waits, and go on until hundreds have not.
constexpr int kScorePerWait = 32;
constexpr int kScoreToUseFetchers = 100;
constexpr int kHighestScore = 1000;

// Counts voluntary context switches. Unlike the clock, they tell a blocked read from a busy core.
int64_t waits_so_far() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

ReadAhead::ReadTimer::ReadTimer(ReadAhead& owner) : owner_(owner) {
  if (!owner.is_automatic_) return;
  if (owner.was_slow_ || owner.wait_score_ > 0) waits_before_ = waits_so_far();
  start_ = Clock::now();
}

ReadAhead::ReadTimer::~ReadTimer() {
  if (!owner_.is_automatic_) return;
  const auto time = Clock::now() - start_;
  const bool is_slow = time > kSlowRead;
  if (owner_.was_slow_ != is_slow) owner_.was_slow_ = is_slow;
  // Switches are counted only after a slow read, so the first slow one is judged by the clock.
  owner_.record_read(is_slow &&
                     (waits_before_ >= 0 ? waits_so_far() > waits_before_ : time > 10ms));
}

ReadAhead::ReadAhead(std::optional<int> setting, bool reads_storage, int64_t most_ahead)
    : setting_(setting),
      is_automatic_(!setting && reads_storage),
      most_ahead_(most_ahead),
      uses_fetchers_(setting.value_or(0) > 0) {}

void ReadAhead::set_workers(int workers) {
  workers_ = workers;
  most_fetchers_ =
      setting_.value_or(std::min(kFetchersPerWorker * workers, kMostFetchersByDefault));
}

void ReadAhead::record_read(bool has_waited) {
  const int before = wait_score_;
  const int now = std::clamp(before + (has_waited ? kScorePerWait : -1), 0, kHighestScore);
  if (now == before) return;
  wait_score_ = now;  // A lost update does no harm.
  if (now == 0) uses_fetchers_ = false;
  if (now < kScoreToUseFetchers || uses_fetchers_.exchange(true)) return;
  const std::scoped_lock lock(mutex_);
  give_jobs_to_fetchers();
}

void ReadAhead::submit(const std::shared_ptr<Job>& job) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(jobs_, [](const OpenJob& opened) { return !opened.slots->has_unread(); });
  jobs_.push_back({job->queue(), job});
  if (uses_fetchers_) give_jobs_to_fetchers();
  if (job->queue()->readers() == SlotQueue::Readers::kUndecided) {
    job->queue()->open_to(SlotQueue::Readers::kWorkers);
  }
}

int64_t ReadAhead::batches_ahead(int64_t batch_size, int64_t sample_bytes) const {
  if (!uses_fetchers_) return 0;
  const int64_t fitting = kMostBytesAhead / std::max<int64_t>(sample_bytes, 1);
  return std::min({int64_t{2} * fetchers_, fitting, most_ahead_}) / batch_size;
}

void ReadAhead::give_jobs_to_fetchers() {
  if (fetchers_ == 0 && !add_fetcher()) return;
  for (const OpenJob& opened : jobs_) opened.slots->open_to(SlotQueue::Readers::kFetchers);
  wake_one_fetcher();
}

// Each fetcher that takes a slot wakes the next, which avoids a thundering herd. A new fetcher is
// started only if the workers are about to run out of samples.
void ReadAhead::wake_one_fetcher() {
  if (!has_unread()) return;
  if (idle_ > 0) {
    work_arrived_.notify_one();
  } else if (backlog_->samples < int64_t{2} * workers_) {
    add_fetcher();
  }
}

bool ReadAhead::add_fetcher() {
  if (is_stopping_ || fetchers_ >= most_fetchers_) return false;
  try {
    threads_.start("feedline fetch", [self = shared_from_this()] { self->run_fetcher(); });
  } catch (const std::exception&) {
    most_fetchers_ = fetchers_;
    return false;
  }
  ++fetchers_;
  return true;
}

bool ReadAhead::has_unread() {
  while (!jobs_.empty() && !jobs_.front().slots->has_unread()) jobs_.pop_front();
  return !jobs_.empty() && jobs_.front().slots->readers() == SlotQueue::Readers::kFetchers;
}

void ReadAhead::run_fetcher() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    if (const bool has_work = has_unread(); !has_work || backlog_->bytes > kMostBacklogBytes) {
      ++idle_;
      has_work ? void(work_arrived_.wait_for(lock, 2ms * fetchers_.load()))
               : work_arrived_.wait(lock);
      --idle_;
      continue;
    }
    const std::weak_ptr<Job> weak = jobs_.front().job;
    const int64_t slot = jobs_.front().slots->take_unread();
    wake_one_fetcher();
    lock.unlock();
    if (const std::shared_ptr<Job> job = weak.lock(); job && slot >= 0) job->fetch(slot);
    lock.lock();
  }
}

std::shared_ptr<void> ReadAhead::add_to_backlog(int64_t bytes) {
  ++backlog_->samples;
  backlog_->bytes += bytes;
  return {nullptr, [backlog = backlog_, bytes](void* /*none*/) {
            --backlog->samples;
            backlog->bytes -= bytes;
          }};
}

void ReadAhead::stop_fetchers(std::optional<Clock::duration> timeout) {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(is_stopping_, true)) return;
    work_arrived_.notify_all();
  }
  threads_.finish(timeout);
}

}  // namespace feedline
