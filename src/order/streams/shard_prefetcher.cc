#include "order/streams/shard_prefetcher.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>

#include "core/hash.h"
#include "io/file.h"

namespace feedline {
namespace {

// A slice's reading pauses once this much of it waits. One that is in use goes on until it also has
// the samples that a batch takes from it.
constexpr int64_t kQueuedBytesPerSlice = 2 << 20;
constexpr int64_t kOverheadPerSample = 256;
// The samples of slices that are not yet in use stop further slices from starting at this size.
constexpr int64_t kMostBytesAhead = 128 << 20;
// A read that cannot be interrupted must not hold up the loader's end.
constexpr std::chrono::seconds kStopTimeout(1);

struct StopReading : std::exception {};

}  // namespace

struct ShardPrefetcher::Download {
  explicit Download(const ShardSlice& wanted) : slice(wanted) {}

  const ShardSlice slice;
  std::deque<StreamRecord> records;
  int64_t bytes = 0;
  bool is_in_use = false;
  bool is_finished = false;
  bool has_paused = false;
  std::exception_ptr failure;
  std::condition_variable has_room;
};

/// The state that the threads use. Each holds a reference, so that one may outlive the prefetcher.
struct ShardPrefetcher::Shared {
  const std::shared_ptr<const Stream> stream;
  const Options options;

  std::mutex mutex = {};
  std::condition_variable may_start = {};
  std::condition_variable progressed = {};
  /// The slices that are not yet in use, and those that no thread has started. Both are in the
  /// order of their use.
  std::deque<Handle> upcoming = {};
  std::deque<Handle> unstarted = {};
  std::vector<Handle> running = {};
  /// What the upcoming slices have read.
  int64_t samples_ahead = 0;
  int64_t bytes_ahead = 0;
  /// How many upcoming slices may be read at once. It grows while slices are so small that latency
  /// decides their time, and shrinks when they are large enough to pause.
  int64_t window = 1;
  int64_t threads = 0;
  /// The slice for which `take` has last found nothing, until it has more.
  const Download* awaited = nullptr;
  bool is_stopping = false;

  bool can_start() const {
    if (unstarted.empty()) return false;
    if (unstarted.front()->is_in_use) return true;
    const auto is_ahead = [](const Handle& download) { return !download->is_in_use; };
    return std::ranges::count_if(running, is_ahead) < window &&
           (samples_ahead < options.samples_ahead || bytes_ahead < options.bytes_ahead) &&
           bytes_ahead < kMostBytesAhead;
  }

  // With `slack`, it has to be emptier, so that a paused thread is not woken for every sample.
  bool has_room(const Download& download, int slack = 1) const {
    return download.bytes * slack < kQueuedBytesPerSlice ||
           (download.is_in_use && (std::ssize(download.records) < options.samples_in_use ||
                                   download.bytes * slack < options.bytes_in_use));
  }

  void note_progress(const Download& download) {
    if (awaited != &download) return;
    awaited = nullptr;
    progressed.notify_all();
  }

  void add(Download& download, StreamRecord record) {
    const ShardSlice& slice = download.slice;
    if (record.begin.number % slice.stride != slice.phase) return;
    std::unique_lock lock(mutex);
    download.bytes += record.bytes + kOverheadPerSample;
    if (!download.is_in_use) {
      ++samples_ahead;
      bytes_ahead += record.bytes + kOverheadPerSample;
    }
    download.records.push_back(std::move(record));
    note_progress(download);
    if (!has_room(download) && !std::exchange(download.has_paused, true)) {
      window = std::max<int64_t>(window / 2, 1);
    }
    download.has_room.wait(lock, [&] { return is_stopping || has_room(download); });
    if (is_stopping) throw StopReading();
  }

  std::exception_ptr read(Download& download) {
    const ShardSlice& slice = download.slice;
    ShardVisit visit{slice.shard, slice.next};
    if (options.seed) visit.seed = hash(std::vector{slice.pass}, *options.seed);
    try {
      stream->read_shard(visit, [&](StreamRecord record) { add(download, std::move(record)); });
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  void run() {
    std::unique_lock lock(mutex);
    while (true) {
      may_start.wait(lock, [&] { return is_stopping || can_start(); });
      if (is_stopping) return;
      const Handle download = std::move(unstarted.front());
      unstarted.pop_front();
      running.push_back(download);
      if (can_start()) may_start.notify_one();
      lock.unlock();
      const std::exception_ptr failure = read(*download);
      lock.lock();
      download->failure = failure;
      download->is_finished = true;
      std::erase(running, download);
      if (!download->has_paused) window = std::min(window + 1, kRequestsInFlight);
      note_progress(*download);
    }
  }
};

ShardPrefetcher::ShardPrefetcher(std::shared_ptr<const Stream> stream, Options options)
    : shared_(new Shared{std::move(stream), options}) {}

ShardPrefetcher::~ShardPrefetcher() {
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->is_stopping = true;
    shared_->may_start.notify_all();
    shared_->progressed.notify_all();
    for (const Handle& download : shared_->running) download->has_room.notify_one();
  }
  threads_.finish(kStopTimeout);
}

void ShardPrefetcher::announce(const ShardSlice& slice) {
  const auto download = std::make_shared<Download>(slice);
  const std::scoped_lock lock(shared_->mutex);
  shared_->upcoming.push_back(download);
  shared_->unstarted.push_back(download);
}

size_t ShardPrefetcher::announced() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->upcoming.size();
}

ShardPrefetcher::Handle ShardPrefetcher::use_next() {
  const std::scoped_lock lock(shared_->mutex);
  Handle download = std::move(shared_->upcoming.front());
  shared_->upcoming.pop_front();
  download->is_in_use = true;
  shared_->samples_ahead -= std::ssize(download->records);
  shared_->bytes_ahead -= download->bytes;
  download->has_room.notify_one();
  start_threads();
  return download;
}

// The caller must hold the mutex. Each slice in use needs a thread, since the others may pause.
void ShardPrefetcher::start_threads() {
  Shared& shared = *shared_;
  const int64_t ahead = std::ranges::count(shared.running, false, &Download::is_in_use);
  const auto first_ahead = std::ranges::find(shared.unstarted, false, &Download::is_in_use);
  const int64_t to_start_ahead =
      std::clamp(shared.window - ahead, int64_t{0}, shared.unstarted.end() - first_ahead);
  const int64_t wanted =
      std::ssize(shared.running) + (first_ahead - shared.unstarted.begin()) + to_start_ahead;
  for (; shared.threads < wanted; ++shared.threads) {
    threads_.start("feedline-shards", [state = shared_] { state->run(); });
  }
  if (shared.can_start()) shared.may_start.notify_one();
}

ShardPrefetcher::Status ShardPrefetcher::take(Download& download, StreamRecord& record) {
  const std::scoped_lock lock(shared_->mutex);
  if (download.records.empty()) {
    if (download.failure) std::rethrow_exception(download.failure);
    if (download.is_finished) return Status::kEnd;
    shared_->awaited = &download;
    return Status::kNotYet;
  }
  record = std::move(download.records.front());
  download.records.pop_front();
  download.bytes -= record.bytes + kOverheadPerSample;
  if (download.has_paused && shared_->has_room(download, 2)) download.has_room.notify_one();
  return Status::kSample;
}

std::function<void(Clock::duration)> ShardPrefetcher::waiter() const {
  return [shared = shared_](Clock::duration timeout) {
    std::unique_lock lock(shared->mutex);
    shared->progressed.wait_for(lock, timeout,
                                [&] { return shared->is_stopping || shared->awaited == nullptr; });
  };
}

}  // namespace feedline
