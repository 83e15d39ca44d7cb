#include "runtime/read_ahead.h"

#include <sys/resource.h>

#include <algorithm>
#include <system_error>

#include "runtime/job.h"

namespace feedline {
namespace {

using namespace std::chrono_literals;

// A worker takes a photo every 0.5 ms, so this hides 30 ms. Each may have a connection open.
constexpr int kFetchersPerWorker = 64;
constexpr int kMostFetchersByDefault = 128;
constexpr int64_t kMostBacklogBytes = 256'000'000;
constexpr int64_t kMostBytesAhead = 512'000'000;

constexpr auto kSlowRead = 100us;
// The fetchers take over if more than one read in 32 waits, and go on until hundreds have not.
constexpr int kSuspicionPerWait = 32;
constexpr int kSuspicionToEngage = 100;
constexpr int kMostSuspicion = 1000;

// Unlike the clock, this tells a wait from a busy core.
int64_t waits_so_far() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

ReadAhead::Watch::Watch(ReadAhead& owner) : owner_(owner) {
  if (!owner.is_automatic_) return;
  if (owner.was_slow_ || owner.suspicion_ > 0) waits_before_ = waits_so_far();
  start_ = Clock::now();
}

ReadAhead::Watch::~Watch() {
  if (!owner_.is_automatic_) return;
  const auto time = Clock::now() - start_;
  const bool is_slow = time > kSlowRead;
  if (owner_.was_slow_ != is_slow) owner_.was_slow_ = is_slow;
  // Without a count to compare, a lone slow read among quick ones is judged by the clock.
  owner_.note(is_slow && (waits_before_ >= 0 ? waits_so_far() > waits_before_ : time > 10ms));
}

ReadAhead::ReadAhead(std::optional<int> setting, bool reads_storage, int workers)
    : is_automatic_(!setting && reads_storage),
      workers_(workers),
      is_engaged_(setting.value_or(0) > 0),
      most_fetchers_(
          setting.value_or(std::min(kFetchersPerWorker * workers, kMostFetchersByDefault))) {}

void ReadAhead::note(bool has_waited) {
  const int before = suspicion_;
  const int now = std::clamp(before + (has_waited ? kSuspicionPerWait : -1), 0, kMostSuspicion);
  if (now == before) return;
  suspicion_ = now;  // A lost update does no harm.
  if (now == 0) is_engaged_ = false;
  if (now < kSuspicionToEngage || is_engaged_.exchange(true)) return;
  const std::scoped_lock lock(mutex_);
  hand_over();
}

void ReadAhead::open(const std::shared_ptr<Job>& job) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(jobs_, [](const Opened& opened) { return !opened.slots->has_unread(); });
  jobs_.push_back({job->slots(), job});
  if (is_engaged_) hand_over();
  if (job->slots()->readers() == SlotQueue::Readers::kNobodyYet) {
    job->slots()->open_to(SlotQueue::Readers::kWorkers);
  }
}

int64_t ReadAhead::samples_ahead(int64_t bytes_each) const {
  if (!is_engaged_) return 0;
  return std::min<int64_t>(2 * fetchers_, kMostBytesAhead / std::max<int64_t>(bytes_each, 1));
}

void ReadAhead::hand_over() {
  if (fetchers_ == 0 && !add_fetcher()) return;
  for (const Opened& opened : jobs_) opened.slots->open_to(SlotQueue::Readers::kFetchers);
  call_another();
}

// Each calls the next, so no more wake than find work. New ones start only for hungry workers.
void ReadAhead::call_another() {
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
    threads_.start("feedline fetch", [self = shared_from_this()] { self->serve(); });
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

void ReadAhead::serve() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    if (const bool is_due = has_unread(); !is_due || backlog_->bytes > kMostBacklogBytes) {
      ++idle_;
      is_due ? void(work_arrived_.wait_for(lock, 2ms * fetchers_.load()))
             : work_arrived_.wait(lock);
      --idle_;
      continue;
    }
    const std::weak_ptr<Job> weak = jobs_.front().job;
    const int64_t slot = jobs_.front().slots->take_unread();
    call_another();
    lock.unlock();
    if (const std::shared_ptr<Job> job = weak.lock(); job && slot >= 0) job->fetch(slot);
    lock.lock();
  }
}

std::shared_ptr<void> ReadAhead::hold(int64_t bytes) {
  ++backlog_->samples;
  backlog_->bytes += bytes;
  return {nullptr, [backlog = backlog_, bytes](void* /*none*/) {
            --backlog->samples;
            backlog->bytes -= bytes;
          }};
}

void ReadAhead::stop(std::optional<Clock::duration> patience) {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(is_stopping_, true)) return;
    work_arrived_.notify_all();
  }
  threads_.finish(patience);
}

}  // namespace feedline
