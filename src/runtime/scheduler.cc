#include "runtime/scheduler.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <system_error>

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

  void publish(const std::shared_ptr<SharedLoop>& loop) {
    {
      const std::scoped_lock lock(mutex);
      loops.push_back(loop);
    }
    work_arrived.notify_all();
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
    if (to_trim == nullptr) return;
    lock.unlock();
    to_trim->drop_spares(kSpareBlockLife);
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
      {
        const std::scoped_lock lock(mutex);
      }
      progressed.notify_all();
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
    const auto queue = weak.lock();
    if (!queue) return;
    if (const std::scoped_lock waking(queue->mutex); whom != Wake::kConsumer) ++queue->changes;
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
