#include "runtime/busy_time.h"

#include <ctime>
#include <utility>

#include "core/threads/fibers.h"

namespace feedline {
namespace {

int thread_number() {
  static std::atomic<uint32_t> threads = 0;
  thread_local const int number = static_cast<int>(threads++ % INT32_MAX);
  return number;
}

}  // namespace

void BusyTime::add(Activity activity, Clock::time_point& since) {
  const Clock::time_point now = Clock::now();
  add_time(activity, now - since);
  if (spans_wanted_.load(std::memory_order_relaxed) > 0 && spans_wanted_.fetch_sub(1) > 0) {
    const std::scoped_lock lock(spans_mutex_);
    // The spans of one thread's fibers overlap, so each fiber counts as a thread.
    constexpr int kFiberBit = 1 << 30;
    const int thread = is_on_fiber() ? fiber_number() | kFiberBit : thread_number();
    spans_.push_back({activity, thread, since, now});
  }
  since = now;
}

void BusyTime::add_time(Activity activity, Clock::duration time) {
  stripes_[thread_number() % stripes_.size()].ticks[static_cast<size_t>(activity)].fetch_add(
      time.count(), std::memory_order_relaxed);
}

double BusyTime::seconds(Activity activity) const {
  Clock::duration total{};
  for (const Stripe& stripe : stripes_) {
    total += Clock::duration(stripe.ticks[static_cast<size_t>(activity)].load());
  }
  return std::chrono::duration<double>(total).count();
}

std::vector<BusyTime::Span> BusyTime::take_spans() {
  spans_wanted_ = 0;
  const std::scoped_lock lock(spans_mutex_);
  return std::exchange(spans_, {});
}

}  // namespace feedline
