#include "runtime/scheduler.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <system_error>

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"

namespace feedline {

/// Each worker holds this, so that one may outlive the scheduler.
struct Scheduler::Queue {
  std::mutex mutex;
  std::condition_variable work_arrived;
  std::condition_variable progressed;
  std::deque<std::shared_ptr<Job>> jobs;
  int workers = 0;
  int idle = 0;
  int awaiting_starvation = 0;
  int64_t submitted = 0;
  /// Counts what may have left a device waiting: work by any worker, and new jobs.
  int64_t changes = 0;
  int64_t calls_to_all = 0;
  std::function<bool()> find_work;
  bool stopping = false;

  auto first_with_work() const { return std::ranges::find_if(jobs, &Job::has_work); }
  bool is_starving() const { return idle > 0 && first_with_work() == jobs.end(); }
  void drop_finished() { std::erase_if(jobs, std::mem_fn(&Job::is_over)); }

  // Null when it is time to stop.
  std::shared_ptr<Job> take() {
    std::unique_lock lock(mutex);
    ++changes;
    int64_t flushed_at = -1;
    while (!stopping) {
      drop_finished();
      if (const auto job = first_with_work(); job != jobs.end()) return *job;
      if (find_work && !jobs.empty()) {
        const int64_t calls_before = calls_to_all;
        lock.unlock();
        const bool has_found = find_work();
        lock.lock();
        const bool is_stale = calls_to_all != calls_before || first_with_work() != jobs.end();
        if (has_found || is_stale || stopping) continue;
      }
      // All that is left is on devices, which must not wait for samples that are not coming.
      const auto open = std::ranges::find_if(jobs, &Job::is_open);
      if (open != jobs.end() && idle + 1 == workers && flushed_at != changes) {
        flushed_at = changes;
        std::shared_ptr<Job> oldest = *open;
        lock.unlock();
        std::exchange(oldest, nullptr)->flush();
        lock.lock();
        continue;
      }
      ++idle;
      if (awaiting_starvation > 0) progressed.notify_all();
      work_arrived.wait(lock);
      --idle;
    }
    return nullptr;
  }

  void serve(const std::shared_ptr<IndexStore>& indexes) {
    cpu::CpuBackend backend(indexes);
    while (const std::shared_ptr<Job> job = take()) {
      if (!job->work(backend)) continue;
      const std::scoped_lock lock(mutex);
      progressed.notify_all();
    }
  }
};

Scheduler::Scheduler(int threads, const std::shared_ptr<IndexStore>& indexes,
                     std::function<bool()> find_work)
    : queue_(std::make_shared<Queue>()), thread_count_(threads) {
  queue_->workers = threads;
  queue_->find_work = std::move(find_work);
  try {
    for (int i = 0; i < threads; ++i) {
      threads_.start("feedline", [queue = queue_, indexes] { queue->serve(indexes); });
    }
  } catch (const std::system_error& error) {
    stop(std::nullopt);
    fail<ConfigError>("Loader: cannot start {} threads: {}; lower threads=", threads, error.what());
  }
}

void Scheduler::submit(std::shared_ptr<Job> job) {
  const std::scoped_lock lock(queue_->mutex);
  // Busy workers would otherwise let cancelled jobs pile up.
  queue_->drop_finished();
  ++queue_->changes;
  job->enlist(queue_->submitted++, [weak = std::weak_ptr(queue_)](Wake whom) {
    const auto queue = weak.lock();
    if (!queue) return;
    const std::scoped_lock waking(queue->mutex);
    if (whom == Wake::kOneWorker) queue->work_arrived.notify_one();
    if (whom == Wake::kAllWorkers) {
      ++queue->calls_to_all;
      queue->work_arrived.notify_all();
    }
    if (whom == Wake::kConsumer) queue->progressed.notify_all();
  });
  queue_->jobs.push_back(std::move(job));
}

bool Scheduler::is_starving() const {
  const std::scoped_lock lock(queue_->mutex);
  return queue_->is_starving();
}

bool Scheduler::is_idle() const {
  const std::scoped_lock lock(queue_->mutex);
  return queue_->is_starving() && queue_->idle == queue_->workers;
}

void Scheduler::wait(const Job& job, bool until_starving, Clock::duration patience) const {
  std::unique_lock lock(queue_->mutex);
  queue_->awaiting_starvation += until_starving ? 1 : 0;
  queue_->progressed.wait_for(lock, patience, [&] {
    return job.done() || queue_->stopping || (until_starving && queue_->is_starving());
  });
  queue_->awaiting_starvation -= until_starving ? 1 : 0;
}

void Scheduler::stop(std::optional<Clock::duration> patience) {
  {
    const std::scoped_lock lock(queue_->mutex);
    queue_->stopping = true;
    queue_->jobs.clear();
    queue_->work_arrived.notify_all();
    queue_->progressed.notify_all();
  }
  threads_.finish(patience);
}

}  // namespace feedline
