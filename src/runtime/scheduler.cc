#include "runtime/scheduler.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <system_error>
#include <utility>

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"
#include "core/threads/shared_loop.h"

namespace feedline {

/// A large block goes back to the system once it has been unused for this long.
constexpr std::chrono::seconds kSpareBlockLife(1);

/// The state that the workers use. Each holds a reference, so that one may outlive the scheduler.
struct Scheduler::Queue {
  Queue(int threads, const PipelineContext& context)
      : workers(threads),
        executors(context.executors),
        indexes(context.indexes),
        busy(context.busy) {}

  const int workers;
  const ExecutorSet executors;
  const std::shared_ptr<IndexStore> indexes;
  const std::shared_ptr<BusyTime> busy;

  std::mutex mutex;
  std::condition_variable work_arrived;
  std::condition_variable progressed;
  std::deque<std::shared_ptr<Job>> jobs;
  /// The loops of workers that are finishing a batch.
  std::vector<std::shared_ptr<SharedLoop>> loops;
  /// The jobs that threads are waiting for.
  std::vector<const Job*> awaited;
  int idle = 0;
  /// Whether the next worker to wake up is to wake all others.
  bool must_wake_all = false;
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

  // Waking many threads takes long, so the caller wakes one, which wakes the rest.
  void unlock_and_wake_all(std::unique_lock<std::mutex>& lock) {
    const int sleepers = idle;
    must_wake_all = sleepers > 1;
    lock.unlock();
    if (sleepers > 0) work_arrived.notify_one();
  }

  void wake(Wake whom) {
    std::unique_lock lock(mutex);
    if (whom != Wake::kConsumer) ++changes;
    if (whom == Wake::kAllWorkers) return unlock_and_wake_all(lock);
    lock.unlock();
    if (whom == Wake::kOneWorker) work_arrived.notify_one();
    if (whom == Wake::kConsumer) progressed.notify_all();
  }

  bool is_awaited(const Job& job) {
    const std::scoped_lock lock(mutex);
    return std::ranges::count(awaited, &job) > 0;
  }

  void publish(const std::shared_ptr<SharedLoop>& loop) {
    std::unique_lock lock(mutex);
    loops.push_back(loop);
    unlock_and_wake_all(lock);
  }

  // Works on the oldest loop. Returns false if there is none.
  bool help_with_loop(std::unique_lock<std::mutex>& lock) {
    std::erase_if(loops, [](const auto& loop) { return !loop->has_work(); });
    if (loops.empty()) return false;
    const std::shared_ptr<SharedLoop> loop = loops.front();
    lock.unlock();
    Clock::time_point since = Clock::now();
    loop->work();
    busy->add(Activity::kBatch, since);
    lock.lock();
    return true;
  }

  void sleep(std::unique_lock<std::mutex>& lock, BufferPool* to_trim) {
    ++idle;
    if (awaiting_starvation > 0) progressed.notify_all();
    if (to_trim != nullptr) {
      work_arrived.wait_for(lock, kSpareBlockLife);
    } else {
      work_arrived.wait(lock);
    }
    --idle;
    const bool wakes_all = std::exchange(must_wake_all, false);
    if (!wakes_all && to_trim == nullptr) return;
    lock.unlock();
    if (wakes_all) work_arrived.notify_all();
    if (to_trim != nullptr) to_trim->drop_spares(kSpareBlockLife);
    lock.lock();
  }

  // Waits for a job that has work. Returns null when the scheduler stops.
  std::shared_ptr<Job> take(BufferPool* to_trim) {
    std::unique_lock lock(mutex);
    ++changes;
    // The values of `changes` and `job_to_flush` with which this thread last called the executors.
    std::pair<int64_t, std::optional<int64_t>> last_told;
    while (!stopping) {
      if (help_with_loop(lock)) continue;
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
      sleep(lock, to_trim);
    }
    return nullptr;
  }

  // One worker trims the pool, and so wakes now and then while the loader is idle.
  void run_worker(const std::shared_ptr<BufferPool>& large_blocks, bool trims_pool) {
    pool_large_blocks_in(large_blocks);
    if (workers > 1) SharedLoop::publish_with([this](const auto& loop) { publish(loop); });
    cpu::CpuBackend backend(indexes);
    int64_t chunk = 1;
    while (const std::shared_ptr<Job> job = take(trims_pool ? large_blocks.get() : nullptr)) {
      if (trims_pool) large_blocks->drop_spares(kSpareBlockLife);
      if (!job->work(backend, chunk)) continue;
      // A consumer that has not seen the job done is waiting by the time that this has the lock.
      // Waking it is a system call, which is made without the lock.
      if (is_awaited(*job)) progressed.notify_all();
    }
  }
};

Scheduler::Scheduler(int threads, const PipelineContext& context)
    : queue_(std::make_shared<Queue>(threads, context)), thread_count_(threads) {
  // Only the workers own the pool, so its memory is freed when they end.
  const std::shared_ptr<BufferPool> large_blocks = make_large_block_pool();
  try {
    for (int i = 0; i < threads; ++i) {
      threads_.start("feedline", [queue = queue_, large_blocks, i] {
        queue->run_worker(large_blocks, i == 0);
      });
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
    if (const auto queue = weak.lock()) queue->wake(whom);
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
  queue_->awaited.push_back(&job);
  queue_->progressed.wait_for(lock, timeout, [&] {
    return job.done() || queue_->stopping || (until_starving && queue_->is_starving());
  });
  queue_->awaited.erase(std::ranges::find(queue_->awaited, &job));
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
