#include "core/threads/fibers.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <list>
#include <map>
#include <system_error>
#include <utility>
#include <vector>

#include "core/threads/context.h"
#include "core/threads/interrupt.h"
#include "core/threads/thread_group.h"
#include "feedline/error.h"

namespace feedline {
namespace {

// There may be a thousand fibers, and `finish` wakes them anyway.
constexpr std::chrono::milliseconds kFiberInterruptInterval{250};
constexpr size_t kFibersForAnotherThread = 16;

thread_local Fiber* running_fiber = nullptr;
thread_local void* local_pointer = nullptr;

[[noreturn]] void fail_as_closed() { throw Error("Loader: it is closed"); }

void wait_until(std::condition_variable& wake, std::unique_lock<std::mutex>& lock,
                Clock::time_point deadline) {
  deadline == Condition::kNever ? wake.wait(lock) : void(wake.wait_until(lock, deadline));
}

}  // namespace

/// Schedules the fibers of one thread.
class FiberScheduler {
 public:
  using Timers = std::multimap<Clock::time_point, Fiber*>;

  void add(FiberPool::State& pool, std::function<void()> body);
  size_t size() const { return size_; }
  /// Runs fibers until `stop` has been called and they have all ended.
  void run();
  /// Wakes every fiber, so that it notices an interrupt.
  void stop();

  /// Suspends the running fiber until `wake` or `deadline`. A `wake` since the last call counts.
  void park(Fiber& fiber, Clock::time_point deadline);
  void wake(Fiber& fiber);

 private:
  void make_ready(Fiber& fiber);

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::list<Fiber> fibers_;
  std::atomic<size_t> size_ = 0;
  std::deque<Fiber*> ready_;
  Timers timers_;
  bool is_stopping_ = false;
};

class FiberPool::State {
 public:
  State(const char* name, int most_threads, int most_helpers)
      : name_(name), most_threads_(most_threads), most_helpers_(most_helpers) {}

  // The threads keep `self` alive, since they may be detached.
  void start(const std::shared_ptr<State>& self, std::function<void()> body);
  void run_on_helper(const std::function<void()>& call);
  void finish(std::optional<Clock::duration> timeout);
  void check_running() const {
    if (is_stopping_) fail_as_closed();
  }
  int threads() const { return thread_count_; }

 private:
  struct BlockingCall {
    const std::function<void()>& call;
    std::function<void()> interrupt = InterruptScope::current();
    void* local = local_pointer;
    std::exception_ptr failure = nullptr;
    bool is_done = false;
    Condition done = {};
  };

  void add_helper();
  void serve_calls();

  const char* name_;
  const size_t most_threads_;
  const int most_helpers_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<int> thread_count_ = 0;

  std::mutex mutex_;
  std::weak_ptr<State> self_;
  std::vector<std::unique_ptr<FiberScheduler>> schedulers_;
  std::deque<BlockingCall*> calls_;
  std::condition_variable call_arrived_;
  int helpers_ = 0;
  int unfinished_calls_ = 0;
  ThreadGroup threads_;
};

class Fiber {
 public:
  Fiber(FiberPool::State& pool, FiberScheduler& scheduler, std::function<void()> body)
      : pool(pool),
        scheduler(scheduler),
        context_(std::move(body)),
        interrupt_([&pool] { pool.check_running(); }) {}

  /// Runs the fiber until it parks or ends. Returns whether it has ended.
  bool resume() {
    swap_locals(this);
    const bool has_ended = context_.resume();
    swap_locals(nullptr);
    return has_ended;
  }
  void suspend() { context_.suspend(); }

  FiberPool::State& pool;
  FiberScheduler& scheduler;
  const int number = next_number();
  // The scheduler's mutex guards these.
  std::list<Fiber>::iterator place;
  std::optional<FiberScheduler::Timers::iterator> timer;
  bool is_parked = false;
  bool is_woken = false;

 private:
  static int next_number() {
    static constinit std::atomic<uint32_t> fibers = 0;
    return static_cast<int>(fibers++ % INT32_MAX) + 1;
  }

  void swap_locals(Fiber* running) {
    running_fiber = running;
    std::swap(InterruptScope::current(), interrupt_);
    std::swap(local_pointer, local_);
  }

  ExecutionContext context_;
  std::function<void()> interrupt_;
  void* local_ = nullptr;
};

void FiberScheduler::add(FiberPool::State& pool, std::function<void()> body) {
  std::list<Fiber> added;
  Fiber& fiber = added.emplace_back(pool, *this, std::move(body));
  fiber.place = added.begin();
  const std::scoped_lock lock(mutex_);
  ready_.push_back(&fiber);
  fibers_.splice(fibers_.end(), added);
  ++size_;
  has_work_.notify_one();
}

void FiberScheduler::run() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_ || !fibers_.empty()) {
    const Clock::time_point now = Clock::now();
    while (!timers_.empty() && timers_.begin()->first <= now) make_ready(*timers_.begin()->second);
    if (ready_.empty()) {
      wait_until(has_work_, lock, timers_.empty() ? Condition::kNever : timers_.begin()->first);
      continue;
    }
    Fiber& fiber = *ready_.front();
    ready_.pop_front();
    lock.unlock();
    if (fiber.resume()) {
      std::list<Fiber> ended;  // Declared first, so that it is freed after the unlock.
      const std::scoped_lock relock(mutex_);
      ended.splice(ended.end(), fibers_, fiber.place);
      --size_;
    }
    lock.lock();
  }
}

void FiberScheduler::stop() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  for (Fiber& fiber : fibers_) make_ready(fiber);
  has_work_.notify_one();
}

void FiberScheduler::park(Fiber& fiber, Clock::time_point deadline) {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(fiber.is_woken, false)) return;
    if (deadline != Condition::kNever) fiber.timer = timers_.emplace(deadline, &fiber);
    fiber.is_parked = true;
  }
  fiber.suspend();  // It may be ready again by now, but only this thread can resume it.
}

void FiberScheduler::wake(Fiber& fiber) {
  {
    const std::scoped_lock lock(mutex_);
    make_ready(fiber);
  }
  has_work_.notify_one();
}

void FiberScheduler::make_ready(Fiber& fiber) {
  if (!std::exchange(fiber.is_parked, false)) {
    fiber.is_woken = true;
    return;
  }
  if (const auto timer = std::exchange(fiber.timer, std::nullopt)) timers_.erase(*timer);
  ready_.push_back(&fiber);
}

void FiberPool::State::start(const std::shared_ptr<State>& self, std::function<void()> body) {
  const std::scoped_lock lock(mutex_);
  self_ = self;
  const auto least_used = [&] {
    return std::ranges::min_element(schedulers_, {}, &FiberScheduler::size)->get();
  };
  if (schedulers_.empty() ||
      (schedulers_.size() < most_threads_ && least_used()->size() >= kFibersForAnotherThread)) {
    schedulers_.reserve(most_threads_);
    auto added = std::make_unique<FiberScheduler>();
    threads_.start(name_, [self, scheduler = added.get()] { scheduler->run(); });
    schedulers_.push_back(std::move(added));
    ++thread_count_;
  }
  least_used()->add(*this, std::move(body));
}

void FiberPool::State::run_on_helper(const std::function<void()>& call) {
  BlockingCall blocking{call};
  std::unique_lock lock(mutex_);
  check_running();
  if (unfinished_calls_ >= helpers_ && helpers_ < most_helpers_) add_helper();
  calls_.push_back(&blocking);
  ++unfinished_calls_;
  call_arrived_.notify_one();
  while (!blocking.is_done) blocking.done.wait(lock);
  if (blocking.failure) std::rethrow_exception(blocking.failure);
}

void FiberPool::State::add_helper() {
  try {
    threads_.start(name_, [self = self_.lock()] { self->serve_calls(); });
    ++helpers_;
    ++thread_count_;
  } catch (const std::system_error&) {
    if (helpers_ == 0) throw Error("Loader: the system cannot start a thread to read with");
  }
}

void FiberPool::State::serve_calls() {
  std::unique_lock lock(mutex_);
  while (true) {
    call_arrived_.wait(lock, [&] { return !calls_.empty() || is_stopping_; });
    if (calls_.empty()) return;
    BlockingCall& blocking = *calls_.front();
    calls_.pop_front();
    lock.unlock();
    try {
      const InterruptScope scope(std::move(blocking.interrupt));
      local_pointer = blocking.local;
      check_interrupt();
      blocking.call();
    } catch (...) {
      blocking.failure = std::current_exception();
    }
    local_pointer = nullptr;
    lock.lock();
    --unfinished_calls_;
    blocking.is_done = true;
    blocking.done.notify_one();
  }
}

void FiberPool::State::finish(std::optional<Clock::duration> timeout) {
  {
    const std::scoped_lock lock(mutex_);
    if (is_stopping_.exchange(true)) return;
    call_arrived_.notify_all();
    for (const auto& scheduler : schedulers_) scheduler->stop();
  }
  threads_.finish(timeout);
}

FiberPool::FiberPool(const char* name, int most_threads, int most_helpers)
    : state_(std::make_shared<State>(name, most_threads, most_helpers)) {}

void FiberPool::start(std::function<void()> body) { state_->start(state_, std::move(body)); }

int FiberPool::threads() const { return state_->threads(); }

void FiberPool::finish(std::optional<Clock::duration> timeout) { state_->finish(timeout); }

int fiber_number() { return running_fiber != nullptr ? running_fiber->number : 0; }

void*& fiber_local() { return local_pointer; }

void run_on_helper_thread(const std::function<void()>& call) {
  running_fiber->pool.run_on_helper(call);
}

void Condition::wait(std::unique_lock<std::mutex>& lock, Clock::time_point deadline) {
  Waiter self{running_fiber};
  waiters_.push_back(&self);
  if (self.fiber != nullptr) {
    lock.unlock();
    self.fiber->scheduler.park(*self.fiber, deadline);
    lock.lock();
  } else {
    wait_until(self.wake, lock, deadline);
  }
  if (!self.is_notified) waiters_.erase(std::ranges::find(waiters_, &self));
}

bool Condition::wait_interruptibly(std::unique_lock<std::mutex>& lock,
                                   const std::function<bool()>& is_met,
                                   Clock::time_point deadline) {
  const auto interval = is_on_fiber() ? kFiberInterruptInterval : kInterruptInterval;
  while (!is_met()) {
    if (Clock::now() >= deadline) return false;
    lock.unlock();
    try {
      check_interrupt();
    } catch (...) {
      lock.lock();
      throw;
    }
    lock.lock();
    if (!is_met()) wait(lock, std::min(deadline, Clock::now() + interval));
  }
  return true;
}

void Condition::notify_one() {
  if (waiters_.empty()) return;
  Waiter& first = *waiters_.front();
  waiters_.pop_front();
  first.is_notified = true;
  first.fiber != nullptr ? first.fiber->scheduler.wake(*first.fiber) : first.wake.notify_one();
}

void Condition::notify_all() {
  while (!waiters_.empty()) notify_one();
}

void sleep_interruptibly(Clock::duration time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  Condition().wait_interruptibly(lock, [] { return false; }, Clock::now() + time);
}

}  // namespace feedline
