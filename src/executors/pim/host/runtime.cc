#include "executors/pim/host/runtime.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <tuple>

#include "core/fail.h"
#include "executors/pim/engine_state.h"
#include "executors/pim/host/rank_driver.h"
#include "order/world.h"

namespace feedline::pim {
namespace {

Ranks open_ranks(const RuntimeOptions& options) {
  if (options.dpus < 0 || options.dpus > kMaxDpus) {
    fail<ConfigError>("Pim: dpus must be from 0 to {}, not {}", kMaxDpus, options.dpus);
  }
  if (!options.simulate) return open_hardware_ranks(options.dpus);
  return open_simulated_ranks(options.dpus > 0 ? options.dpus : kDpusPerRank,
                              options.threads > 0 ? options.threads : default_threads(),
                              options.inject);
}

std::vector<int> sizes_of(const Ranks& ranks) {
  std::vector<int> sizes;
  for (const auto& rank : ranks) sizes.push_back(rank->size());
  return sizes;
}

void check_task(const Task& task) {
  if (task.passes.empty()) fail<DeviceError>("Pim: a task has no pass");
  int64_t least = task.input_bytes;
  for (const Pass& pass : task.passes) {
    find_program(pass.program);
    least = std::min({least, pass.scratch_bytes, pass.output_bytes});
  }
  if (least < 0) fail<DeviceError>("Pim: a task has a size of {} bytes", least);
}

/// The state of one call of Runtime::run. The tasks hold it too, since they outlive an interrupted
/// call.
struct BlockingRun {
  explicit BlockingRun(size_t count) : outcomes(count), unfinished(count) {}

  template <typename Bytes>
  void forward(const std::function<void(Bytes)>& function, Bytes bytes) {
    const std::shared_lock lock(callback_mutex);
    if (caller_gone) fail<DeviceError>("Pim: the task was abandoned");
    if (function) function(bytes);
  }

  std::shared_mutex callback_mutex;
  std::atomic<bool> caller_gone = false;
  std::mutex mutex;
  std::condition_variable finished;
  std::vector<Outcome> outcomes;
  size_t unfinished;
};

}  // namespace

class Runtime::Impl {
 public:
  Impl(Ranks ranks, const DispatchLimits& limits) : dispatcher_(sizes_of(ranks), limits) {
    for (auto& rank : ranks) drivers_.emplace_back(std::move(rank));
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() { stop(); }

  void stop() {
    update([&] { return stopping_ = true; });
    for (RankDriver& driver : drivers_) driver.cancel();
    for (std::thread& thread : std::exchange(threads_, {})) thread.join();
  }

  /// Starts the threads. This is not done in the constructor, so that the destructor joins the
  /// earlier threads if a later one cannot start.
  void start() {
    for (int rank = 0; rank < std::ssize(drivers_); ++rank) {
      threads_.emplace_back(&Impl::drive, this, rank);
    }
  }

  void submit(QueuedTasks queued_tasks, bool flush) {
    update([&] {
      for (auto& queued : queued_tasks) dispatcher_.add(std::move(queued));
      const bool assigns = !stopping_ && (flush || dispatcher_.has_full_round());
      if (assigns) dispatcher_.assign_pending();
      return assigns;
    });
  }

  void flush(int64_t sequence) {
    update([&] {
      const bool assigns = !stopping_ && dispatcher_.has_pending(sequence);
      if (assigns) dispatcher_.assign_pending();
      return assigns;
    });
  }

  Statistics statistics() {
    const std::scoped_lock lock(mutex_);
    return dispatcher_.statistics();
  }

 private:
  /// Calls `action` under the lock, and wakes the ranks' threads if it returns true. Then it runs
  /// the callbacks of all finished tasks, without the lock.
  template <typename Action>
  void update(Action action) {
    std::unique_lock lock(mutex_);
    if (action()) changed_.notify_all();
    if (stopping_) dispatcher_.abandon_all();
    const QueuedTasks finished = dispatcher_.take_finished();
    lock.unlock();
    for (const auto& queued : finished) {
      if (queued->finished) queued->finished(queued->outcome);
    }
  }

  void drive(int rank) {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return stopping_ || dispatcher_.has_work(rank); });
      if (stopping_) return;
      Assignment assignment = dispatcher_.begin_round(rank);
      lock.unlock();
      const RoundReport report = drivers_[rank].run(assignment);
      update([&] {
        record_outcomes(rank, assignment, report);
        return true;
      });
    }
  }

  void record_outcomes(int rank, Assignment& assignment, const RoundReport& report) {
    for (int dpu = 0; dpu < std::ssize(assignment); ++dpu) {
      if (const auto fault = report.faults.find(dpu); report.ran && fault != report.faults.end()) {
        dispatcher_.fault(rank, dpu, std::move(assignment[dpu]), fault->second.cause,
                          fault->second.dead);
        continue;
      }
      for (auto& queued : assignment[dpu]) {
        if (const auto error = report.errors.find(queued.get()); error != report.errors.end()) {
          dispatcher_.reject(std::move(queued), error->second);
        } else if (report.ran) {
          dispatcher_.succeed(std::move(queued));
        } else {
          dispatcher_.retry(std::move(queued));
        }
      }
    }
    if (stopping_) return;
    if (!report.loss.empty()) dispatcher_.retire_rank(rank, report.loss);
    dispatcher_.end_round(rank, report.work);
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Dispatcher dispatcher_;
  bool stopping_ = false;
  std::deque<RankDriver> drivers_;
  std::vector<std::thread> threads_;
};

Runtime::Runtime(const RuntimeOptions& options) : Runtime(open_ranks(options), options.limits) {}

Runtime::Runtime(Ranks ranks, const DispatchLimits& limits)
    : impl_(std::make_unique<Impl>(std::move(ranks), limits)) {
  impl_->start();
}

Runtime::~Runtime() {
  // In a forked child the threads do not exist, their locks may be held, and the DPUs belong to the
  // parent. So the child leaks them.
  if (process_.forked()) {
    std::ignore = impl_.release();
  } else {
    // Stop before `impl_` is destroyed, since a task's `finished` callback may submit.
    impl_->stop();
  }
}

Runtime::Impl& Runtime::impl() const {
  if (process_.forked()) fail<DeviceError>("Pim: these DPUs belong to the parent of this process");
  return *impl_;
}

void Runtime::submit(Task task, std::function<void(const Outcome&)> finished) {
  check_task(task);
  QueuedTasks queued_tasks;
  queued_tasks.push_back(std::make_unique<QueuedTask>(std::move(task), std::move(finished)));
  impl().submit(std::move(queued_tasks), false);
}

void Runtime::flush(int64_t sequence) { impl().flush(sequence); }

void Runtime::stop() { impl().stop(); }

Statistics Runtime::statistics() const { return impl().statistics(); }

std::vector<Outcome> Runtime::run(std::span<const Task> tasks) {
  const auto call = std::make_shared<BlockingRun>(tasks.size());
  QueuedTasks queued_tasks;
  for (size_t number = 0; number < tasks.size(); ++number) {
    const Task& given = tasks[number];
    check_task(given);
    Task task = given;
    task.write_input = [call, &given](std::span<uint8_t> to) {
      call->forward(given.write_input, to);
    };
    task.read_output = [call, &given](std::span<const uint8_t> from) {
      call->forward(given.read_output, from);
    };
    task.abandoned = [call, &given] {
      const std::shared_lock lock(call->callback_mutex);
      return call->caller_gone || (given.abandoned && given.abandoned());
    };
    queued_tasks.push_back(
        std::make_unique<QueuedTask>(std::move(task), [call, number](const Outcome& outcome) {
          const std::scoped_lock lock(call->mutex);
          call->outcomes[number] = outcome;
          if (--call->unfinished == 0) call->finished.notify_all();
        }));
  }
  try {
    impl().submit(std::move(queued_tasks), true);
    std::unique_lock lock(call->mutex);
    while (!call->finished.wait_for(lock, std::chrono::milliseconds(10),
                                    [&] { return call->unfinished == 0; })) {
      lock.unlock();
      check_caller_interrupt();
      lock.lock();
    }
    return std::move(call->outcomes);
  } catch (...) {
    call->caller_gone = true;
    const std::scoped_lock wait_for_calls_under_way(call->callback_mutex);
    throw;
  }
}

Counters measure(const Task& task) {
  Runtime runtime({.dpus = 1, .simulate = true, .threads = 1});
  Task streamed = task;
  streamed.resident_key.reset();
  const Outcome outcome = runtime.run({&streamed, 1})[0];
  if (!outcome.done) throw DeviceError(outcome.reason);
  return runtime.statistics().work.counters;
}

}  // namespace feedline::pim
