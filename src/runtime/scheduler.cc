#include "runtime/scheduler.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <system_error>

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"

namespace feedline {

/// The state that the workers use. Each holds a reference, so that one may outlive the scheduler.
struct Scheduler::Queue {
  Queue(int threads, ExecutorSet set) : workers(threads), executors(std::move(set)) {}

  const int workers;
  const ExecutorSet executors;

  std::mutex mutex;
  std::condition_variable work_arrived;
  std::condition_variable progressed;
  std::deque<std::shared_ptr<Job>> jobs;
  int idle = 0;
  int awaiting_starvation = 0;
  int64_t submitted = 0;
  /// Counts the events after which an executor may have something to do for an idle worker.
  int64_t changes = 0;
  bool stopping = false;

  auto first_with_work() const { return std::ranges::find_if(jobs, &Job::has_work); }
  bool is_starving() const { return idle > 0 && first_with_work() == jobs.end(); }
  void drop_finished() { std::erase_if(jobs, std::mem_fn(&Job::is_over)); }

  // Returns the oldest open job's number if the caller is the last worker that is not idle.
  std::optional<int64_t> job_to_flush() const {
    const auto open = std::ranges::find_if(jobs, &Job::is_open);
    if (open == jobs.end() || idle + 1 < workers) return std::nullopt;
    return (*open)->sequence();
  }

  // Waits for a job that has work. Returns null when the scheduler stops.
  std::shared_ptr<Job> take() {
    std::unique_lock lock(mutex);
    ++changes;
    // The values of `changes` and `job_to_flush` with which this thread last called the executors.
    std::pair<int64_t, std::optional<int64_t>> last_told;
    while (!stopping) {
      drop_finished();
      if (const auto job = first_with_work(); job != jobs.end()) return *job;
      // Before sleeping, tell the executors once about each new state of the queue.
      if (const std::pair state(changes, job_to_flush());
          !executors.all().empty() && !jobs.empty() && state != last_told) {
        last_told = state;
        lock.unlock();
        executors.on_idle(state.second);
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

  void run_worker(const std::shared_ptr<IndexStore>& indexes) {
    cpu::CpuBackend backend(indexes);
    while (const std::shared_ptr<Job> job = take()) {
      if (!job->work(backend)) continue;
      const std::scoped_lock lock(mutex);
      progressed.notify_all();
    }
  }
};

Scheduler::Scheduler(int threads, const PipelineContext& context)
    : queue_(std::make_shared<Queue>(threads, context.executors)), thread_count_(threads) {
  try {
    for (int i = 0; i < threads; ++i) {
      threads_.start("feedline",
                     [queue = queue_, indexes = context.indexes] { queue->run_worker(indexes); });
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
  job->set_sequence(queue_->submitted++);
  job->queue()->set_waker([weak = std::weak_ptr(queue_)](Wake whom) {
    const auto queue = weak.lock();
    if (!queue) return;
    const std::scoped_lock waking(queue->mutex);
    if (whom != Wake::kConsumer) ++queue->changes;
    if (whom == Wake::kOneWorker) queue->work_arrived.notify_one();
    if (whom == Wake::kAllWorkers) queue->work_arrived.notify_all();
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

void Scheduler::wait(const Job& job, bool until_starving, Clock::duration timeout) const {
  std::unique_lock lock(queue_->mutex);
  queue_->awaiting_starvation += until_starving ? 1 : 0;
  queue_->progressed.wait_for(lock, timeout, [&] {
    return job.done() || queue_->stopping || (until_starving && queue_->is_starving());
  });
  queue_->awaiting_starvation -= until_starving ? 1 : 0;
}

void Scheduler::stop(std::optional<Clock::duration> timeout) {
  {
    const std::scoped_lock lock(queue_->mutex);
    queue_->stopping = true;
    queue_->jobs.clear();
    queue_->work_arrived.notify_all();
    queue_->progressed.notify_all();
  }
  threads_.finish(timeout);
}

}  // namespace feedline
