#include "core/threads/thread_group.h"

#include <pthread.h>

#include <algorithm>
#include <exception>

#include "core/threads/interrupt.h"
#include "feedline/error.h"

namespace feedline {

void ThreadGroup::start(const char* name, std::function<void()> body) {
  threads_.emplace_back([name, body = std::move(body), state = state_] {
    pthread_setname_np(pthread_self(), name);
    // A thread's first exception allocates its state, and glibc ends the process if that fails. So
    // that is done now, in case the first one is std::bad_alloc.
    [[maybe_unused]] const volatile int pending = std::uncaught_exceptions();
    const InterruptScope scope([flag = &state->is_finishing] {
      if (*flag) throw Error("Loader: it is closed");
    });
    body();
    const std::scoped_lock lock(state->mutex);
    ++state->ended;
    state->changed.notify_all();
  });
}

void ThreadGroup::finish(std::optional<Clock::duration> timeout) {
  std::vector<std::thread> threads = std::exchange(threads_, {});
  state_->is_finishing = true;
  // A user's step may drop the last reference to its own loader, and a thread cannot join itself.
  bool join =
      std::ranges::find(threads, std::this_thread::get_id(), &std::thread::get_id) == threads.end();
  if (join && timeout) {
    std::unique_lock lock(state_->mutex);
    join =
        state_->changed.wait_for(lock, *timeout, [&] { return state_->ended >= threads.size(); });
  }
  for (std::thread& thread : threads) join ? thread.join() : thread.detach();
}

}  // namespace feedline
