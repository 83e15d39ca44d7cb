#include "engine/scheduler.h"

#include <pthread.h>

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
  std::deque<std::shared_ptr<BatchJob>> jobs;
  int idle = 0;
  size_t ended = 0;
  bool stopping = false;

  bool is_starving() const { return idle > 0 && jobs.empty(); }

  // Null when it is time to stop.
  std::shared_ptr<BatchJob> take() {
    std::unique_lock lock(mutex);
    while (!stopping) {
      while (!jobs.empty() && !jobs.front()->has_work()) jobs.pop_front();
      if (!jobs.empty()) return jobs.front();
      ++idle;
      progressed.notify_all();
      work_arrived.wait(lock);
      --idle;
    }
    ++ended;
    progressed.notify_all();
    return nullptr;
  }

  void serve(const std::shared_ptr<IndexStore>& indexes) {
    pthread_setname_np(pthread_self(), "feedline");
    cpu::CpuBackend backend(indexes);
    while (const std::shared_ptr<BatchJob> job = take()) {
      if (!job->work(backend)) continue;
      const std::scoped_lock lock(mutex);
      progressed.notify_all();
    }
  }
};

Scheduler::Scheduler(int threads, const std::shared_ptr<IndexStore>& indexes)
    : queue_(std::make_shared<Queue>()), thread_count_(threads) {
  try {
    for (int i = 0; i < threads; ++i) {
      threads_.emplace_back([queue = queue_, indexes] { queue->serve(indexes); });
    }
  } catch (const std::system_error& error) {
    stop(std::nullopt);
    fail<ConfigError>("Loader: cannot start {} threads: {}; lower threads=", threads, error.what());
  }
}

void Scheduler::submit(std::shared_ptr<BatchJob> job) {
  {
    const std::scoped_lock lock(queue_->mutex);
    // Busy workers would otherwise let cancelled jobs pile up.
    std::erase_if(queue_->jobs, [](const auto& queued) { return !queued->has_work(); });
    queue_->jobs.push_back(std::move(job));
  }
  queue_->work_arrived.notify_all();
}

bool Scheduler::is_starving() const {
  const std::scoped_lock lock(queue_->mutex);
  return queue_->is_starving();
}

void Scheduler::wait(const BatchJob& job, bool until_starving, Clock::duration patience) const {
  std::unique_lock lock(queue_->mutex);
  queue_->progressed.wait_for(lock, patience, [&] {
    return job.done() || queue_->stopping || (until_starving && queue_->is_starving());
  });
}

void Scheduler::stop(std::optional<Clock::duration> patience) {
  if (threads_.empty()) return;
  // A step of the user's may drop the last reference to its own loader, on a worker.
  const bool on_worker = std::ranges::find(threads_, std::this_thread::get_id(),
                                           &std::thread::get_id) != threads_.end();
  bool join = !on_worker;
  {
    std::unique_lock lock(queue_->mutex);
    queue_->stopping = true;
    queue_->jobs.clear();
    queue_->work_arrived.notify_all();
    queue_->progressed.notify_all();
    if (join && patience) {
      join = queue_->progressed.wait_for(lock, *patience,
                                         [&] { return queue_->ended == threads_.size(); });
    }
  }
  for (std::thread& thread : threads_) join ? thread.join() : thread.detach();
  threads_.clear();
}

}  // namespace feedline
