#include "runtime/read_ahead.h"

#include <algorithm>
#include <utility>

#include "core/threads/interrupt.h"
#include "io/remote/request_slots.h"
#include "pipeline/source_identity.h"
#include "runtime/job.h"
#include "sources/stream.h"

namespace feedline {
namespace {

using namespace std::chrono_literals;

// A worker takes a photo every 0.5 ms, so 64 threads hide a latency of 30 ms.
constexpr int kThreadsPerWorker = 64;
constexpr int kMostThreadsByDefault = 128;
// Fibers cost little, but each may have a connection open.
constexpr int kFibersPerWorker = 512;
constexpr int kMostFibersByDefault = 1024;
constexpr int kWorkersPerFiberThread = 4;
constexpr auto kTimeBetweenFetchers = 200us;
constexpr auto kLongestStartPause = 5ms;
constexpr auto kMemoryPollInterval = 2ms;

// No read starts beyond the first. Reads may turn out larger than expected, and a download waits if
// it would pass the second.
constexpr int64_t kMostBacklogBytes = 256'000'000;
constexpr int64_t kMostBytesWithDownloads = 512'000'000;
// A probe must not wait for memory, since workers may be waiting for its result.
constexpr int64_t kMostUncountedBytes = 1024;
// The finished batches take up to this much more. Before the first, their size is unknown.
constexpr int64_t kMostBytesAhead = 512'000'000;
constexpr int64_t kMostAheadOfUnknownSize = 256;

constexpr auto kSlowRead = 100us;
// Counting waits takes system calls, so it is done only for some time after a slow read.
constexpr int kReadsWatchedAfterSlow = 64;
// The fetchers take over if more than one read in 32 waits, and go on until hundreds have not.
constexpr int kScorePerWait = 32;
constexpr int kScoreToUseFetchers = 100;
constexpr int kHighestScore = 1000;

// With a cache, reading far into the next epoch would read again what is not yet cached. Without
// one, it would read many epochs of a small source that may never be asked for.
int64_t most_samples_ahead(const Source& source, bool has_cache) {
  if (as_stream(source) != nullptr) return kMostFibersByDefault;
  return has_cache ? source.size() / 4 : std::max(source.size(), kMostAheadOfUnknownSize);
}

}  // namespace

ReadAhead::Monitor::Monitor(ReadAhead& owner, bool is_watched)
    : ReadMonitor(is_watched), owner_(owner), is_watched_(is_watched) {
  if (may_be_blocked_) ++owner.threads_maybe_blocked_;
  if (owner.is_automatic_) start_ = Clock::now();
}

ReadAhead::Monitor::~Monitor() {
  note_unblocked();
  if (reserved_ > 0) {
    const std::scoped_lock lock(owner_.mutex_);
    --owner_.downloads_;
    owner_.download_bytes_ -= reserved_;
  }
  if (!owner_.is_automatic_ || is_remote_) return;
  const bool is_slow = Clock::now() - start_ > kSlowRead;
  const int left = owner_.reads_to_watch_;
  const int now_left = is_slow ? kReadsWatchedAfterSlow : std::max(left - 1, 0);
  if (now_left != left) owner_.reads_to_watch_ = now_left;
  owner_.record_read(is_slow && is_watched_ && has_waited() ? kScorePerWait : -1);
}

void ReadAhead::Monitor::note_unblocked() {
  if (std::exchange(may_be_blocked_, false)) --owner_.threads_maybe_blocked_;
}

// A request is sure to wait, so the fetchers take over before it ends.
void ReadAhead::Monitor::note_request() {
  if (std::exchange(is_remote_, true)) return;
  note_unblocked();
  if (owner_.may_use_fibers_ && !owner_.uses_fibers_) owner_.uses_fibers_ = true;
  if (owner_.is_automatic_) owner_.record_read(kScoreToUseFetchers);
}

bool ReadAhead::Monitor::reserve(int64_t bytes) {
  if (!may_wait_for_memory_ || bytes <= kMostUncountedBytes) return true;
  const std::scoped_lock lock(owner_.mutex_);
  // A read that has memory already must not wait for more, or all might wait for each other.
  if (reserved_ == 0 && !owner_.may_download(bytes)) {
    owner_.usual_bytes_ = std::max<int64_t>(owner_.usual_bytes_, bytes);
    return false;
  }
  if (reserved_ == 0) ++owner_.downloads_;
  owner_.download_bytes_ += bytes;
  reserved_ += bytes;
  return true;
}

ReadAhead::ReadAhead(std::optional<int> setting, const Source& source, bool has_cache)
    : setting_(setting),
      is_automatic_(!setting && source.reads_storage()),
      may_use_fibers_(std::ranges::none_of(
          leaves_of(source), [](const Source* leaf) { return as_user_dataset(*leaf) != nullptr; })),
      most_ahead_(setting && !has_cache ? INT64_MAX : most_samples_ahead(source, has_cache)),
      uses_fetchers_(setting.value_or(0) > 0),
      reads_to_watch_(is_automatic_ ? kReadsWatchedAfterSlow : 0) {}

void ReadAhead::set_workers(int workers) {
  workers_ = workers;
  fibers_.emplace("feedline fetch", 1 + workers / kWorkersPerFiberThread, kMostThreadsByDefault);
}

void ReadAhead::record_read(int score) {
  const int before = wait_score_;
  const int now = std::clamp(before + score, 0, kHighestScore);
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
  return std::min(samples_wanted(), samples_allowed(sample_bytes)) / batch_size;
}

int64_t ReadAhead::samples_allowed(int64_t sample_bytes) const {
  const int64_t fitting =
      sample_bytes > 0 ? kMostBytesAhead / sample_bytes : kMostAheadOfUnknownSize;
  return std::min({int64_t{2} * most_fetchers(), fitting, most_ahead_});
}

void ReadAhead::add_reads() {
  const std::scoped_lock lock(mutex_);
  wake_one_fetcher();
}

void ReadAhead::go_deeper(int64_t sample_bytes) {
  const std::scoped_lock lock(mutex_);
  if (sample_bytes == 0 || has_unread()) return;
  if (samples_wanted() < samples_allowed(sample_bytes)) extra_ahead_ += fetchers_;
}

int ReadAhead::most_fetchers() const {
  return setting_.value_or(uses_fibers_
                               ? std::min(kFibersPerWorker * workers_, kMostFibersByDefault)
                               : std::min(kThreadsPerWorker * workers_, kMostThreadsByDefault));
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
  } else if (!is_adding_ && backlog_->samples < samples_to_keep_busy()) {
    add_fetcher();
  }
}

bool ReadAhead::add_fetcher() {
  if (is_stopping_ || is_out_of_resources_ || fetchers_ >= most_fetchers()) return false;
  const bool is_fiber = uses_fibers_;
  try {
    const auto body = [self = shared_from_this()] { self->run_fetcher(); };
    if (is_fiber && fibers_) {
      fibers_->start(body);
    } else {
      threads_.start("feedline fetch", body);
    }
  } catch (const std::exception&) {
    is_out_of_resources_ = true;
    return false;
  }
  if (!is_fiber) ++fetcher_threads_;
  ++fetchers_;
  is_adding_ = true;
  return true;
}

bool ReadAhead::has_unread() {
  while (!jobs_.empty() && !jobs_.front().slots->has_unread()) jobs_.pop_front();
  return !jobs_.empty() && jobs_.front().slots->readers() == SlotQueue::Readers::kFetchers;
}

bool ReadAhead::has_memory_for_read() const {
  const bool counts_reading = uses_fibers_ && reading_ >= samples_to_keep_busy();
  return backlog_->bytes + (counts_reading ? reading_ * usual_bytes_ : 0) <= kMostBacklogBytes;
}

// A worker that waits for a fiber frees no memory, so the downloads then go on, a few at a time.
bool ReadAhead::may_download(int64_t bytes) const {
  const int64_t at_hand = threads_maybe_blocked_ > 0 ? 0 : backlog_->samples.load();
  return backlog_->bytes + download_bytes_ + bytes <= kMostBytesWithDownloads ||
         at_hand + downloads_ < samples_to_keep_busy();
}

// Fetchers start one by one, so that the first replies can show that there are enough. If requests
// are queued, for descriptors or behind TLS handshakes, more would make matters worse. The first
// fetchers start anyway, so that another loader cannot keep this one from its share.
void ReadAhead::wait_to_start(std::unique_lock<std::mutex>& lock) {
  for (Clock::duration pause = kTimeBetweenFetchers; !is_stopping_;) {
    Condition().wait(lock, Clock::now() + pause);
    if (!uses_fibers_ || !remote::QueuedRequest::exists()) break;
    if (pause == kLongestStartPause && fetchers_ <= kThreadsPerWorker) break;
    pause = std::min<Clock::duration>(2 * pause, kLongestStartPause);
  }
  is_adding_ = false;
}

void ReadAhead::run_fetcher() {
  std::unique_lock lock(mutex_);
  wait_to_start(lock);
  while (!is_stopping_) {
    if (const bool has_work = has_unread(); !has_work || !has_memory_for_read()) {
      // Nothing signals that memory is free. One fetcher polls, and then wakes the next.
      const bool polls = has_work && !std::exchange(is_polling_for_memory_, true);
      ++idle_;
      work_arrived_.wait(lock, polls ? Clock::now() + kMemoryPollInterval : Condition::kNever);
      --idle_;
      if (polls) is_polling_for_memory_ = false;
      continue;
    }
    const OpenJob opened = jobs_.front();
    const int64_t slot = opened.slots->take_unread();
    ++reading_;
    wake_one_fetcher();
    lock.unlock();
    if (const std::shared_ptr<Job> job = opened.job.lock(); job && slot >= 0) {
      // The reads of a cancelled job would take bandwidth from those that are wanted.
      const InterruptScope scope([outer = InterruptScope::current(), &opened] {
        outer();
        if (opened.slots->is_cancelled()) throw Error("Loader: the batch is no longer needed");
      });
      job->fetch(slot);
    }
    lock.lock();
    --reading_;
  }
}

std::shared_ptr<void> ReadAhead::add_to_backlog(int64_t bytes) {
  ++backlog_->samples;
  backlog_->bytes += bytes;
  constexpr int64_t kSamplesAveraged = 32;
  const int64_t usual = usual_bytes_;  // A lost update does no harm.
  usual_bytes_ = usual == 0 ? bytes : usual + (bytes - usual) / kSamplesAveraged;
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
  if (fibers_) fibers_->finish(timeout);
  threads_.finish(timeout);
}

}  // namespace feedline
