#include "executors/pim/host/runtime.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <tuple>

#include "core/fail.h"
#include "core/threads/interrupt.h"
#include "executors/pim/host/rank_driver.h"
#include "order/world.h"

namespace feedline::pim {
namespace {

Ranks open_ranks(const RuntimeOptions& options) {
  if (options.dpus < 0 || options.dpus > kMostDpus) {
    fail<ConfigError>("Pim: dpus must be from 0 to {}, not {}", kMostDpus, options.dpus);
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

/// What `run` shares with its tasks, which may outlive it.
struct Call {
  explicit Call(size_t count) : outcomes(count), unfinished(count) {}

  template <typename Bytes>
  void forward(const std::function<void(Bytes)>& function, Bytes bytes) {
    const std::shared_lock lock(leaving);
    if (left) fail<DeviceError>("Pim: the task was abandoned");
    if (function) function(bytes);
  }

  std::shared_mutex leaving;
  std::atomic<bool> left = false;
  std::mutex mutex;
  std::condition_variable finished;
  std::vector<Outcome> outcomes;
  size_t unfinished;
};

}  // namespace

class Runtime::Core {
 public:
  Core(Ranks ranks, const DispatchLimits& limits) : dispatcher_(sizes_of(ranks), limits) {
    for (auto& rank : ranks) drivers_.emplace_back(std::move(rank));
  }
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  ~Core() { stop(); }

  void stop() {
    change([&] { return stopping_ = true; });
    for (RankDriver& driver : drivers_) driver.cancel();
    for (std::thread& thread : std::exchange(threads_, {})) thread.join();
  }

  /// Not in the constructor, so that the destructor ends the threads if a later one cannot start.
  void start() {
    for (int rank = 0; rank < std::ssize(drivers_); ++rank) {
      threads_.emplace_back(&Core::drive, this, rank);
    }
  }

  void submit(Tickets tickets, bool flush) {
    change([&] {
      for (auto& ticket : tickets) dispatcher_.add(std::move(ticket));
      const bool spreads = !stopping_ && (flush || dispatcher_.has_full_round());
      if (spreads) dispatcher_.spread();
      return spreads;
    });
  }

  void flush(int64_t sequence) {
    change([&] {
      const bool spreads = !stopping_ && dispatcher_.holds_back(sequence);
      if (spreads) dispatcher_.spread();
      return spreads;
    });
  }

  Statistics statistics() {
    const std::scoped_lock lock(mutex_);
    return dispatcher_.statistics();
  }

 private:
  /// Calls `action` under the lock, wakes the ranks if it returns true, and then tells the
  /// submitters of all tasks that have finished.
  template <typename Action>
  void change(Action action) {
    std::unique_lock lock(mutex_);
    if (action()) changed_.notify_all();
    if (stopping_) dispatcher_.abandon_all();
    const Tickets finished = dispatcher_.take_finished();
    lock.unlock();
    for (const auto& ticket : finished) {
      if (ticket->finished) ticket->finished(ticket->outcome);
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
      change([&] {
        settle(rank, assignment, report);
        return true;
      });
    }
  }

  void settle(int rank, Assignment& assignment, const RoundReport& report) {
    for (int dpu = 0; dpu < std::ssize(assignment); ++dpu) {
      if (const auto fault = report.faults.find(dpu); report.ran && fault != report.faults.end()) {
        dispatcher_.fault(rank, dpu, std::move(assignment[dpu]), fault->second.cause,
                          fault->second.dead);
        continue;
      }
      for (auto& ticket : assignment[dpu]) {
        if (const auto error = report.errors.find(ticket.get()); error != report.errors.end()) {
          dispatcher_.refuse(std::move(ticket), error->second);
        } else if (report.ran) {
          dispatcher_.succeed(std::move(ticket));
        } else {
          dispatcher_.retry(std::move(ticket));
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
    : core_(std::make_unique<Core>(std::move(ranks), limits)) {
  core_->start();
}

Runtime::~Runtime() {
  // The threads do not exist in a child, their locks may be held, and the DPUs are the parent's.
  if (process_.forked()) {
    std::ignore = core_.release();
  } else {
    core_->stop();  // While `core_` is whole, since a task's `finished` may submit.
  }
}

Runtime::Core& Runtime::core() const {
  if (process_.forked()) fail<DeviceError>("Pim: these DPUs belong to the parent of this process");
  return *core_;
}

void Runtime::submit(Task task, std::function<void(const Outcome&)> finished) {
  check_task(task);
  Tickets tickets;
  tickets.push_back(std::make_unique<Ticket>(std::move(task), std::move(finished)));
  core().submit(std::move(tickets), false);
}

void Runtime::flush(int64_t sequence) { core().flush(sequence); }

void Runtime::stop() { core().stop(); }

Statistics Runtime::statistics() const { return core().statistics(); }

std::vector<Outcome> Runtime::run(std::span<const Task> tasks) {
  const auto call = std::make_shared<Call>(tasks.size());
  Tickets tickets;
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
      const std::shared_lock lock(call->leaving);
      return call->left || (given.abandoned && given.abandoned());
    };
    tickets.push_back(
        std::make_unique<Ticket>(std::move(task), [call, number](const Outcome& outcome) {
          const std::scoped_lock lock(call->mutex);
          call->outcomes[number] = outcome;
          if (--call->unfinished == 0) call->finished.notify_all();
        }));
  }
  try {
    core().submit(std::move(tickets), true);
    std::unique_lock lock(call->mutex);
    while (!call->finished.wait_for(lock, std::chrono::milliseconds(10),
                                    [&] { return call->unfinished == 0; })) {
      lock.unlock();
      check_interrupt();
      lock.lock();
    }
    return std::move(call->outcomes);
  } catch (...) {
    call->left = true;
    const std::scoped_lock wait_for_calls_under_way(call->leaving);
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
