#include "core/threads/thread_group.h"

#include <pthread.h>

#include <algorithm>

#include "core/threads/interrupt.h"
#include "feedline/error.h"

namespace feedline {

void ThreadGroup::start(const char* name, std::function<void()> body) {
  threads_.emplace_back([name, body = std::move(body), roll = roll_] {
    pthread_setname_np(pthread_self(), name);
    const InterruptScope scope([flag = &roll->is_finishing] {
      if (*flag) throw Error("Loader: it is closed");
    });
    body();
    const std::scoped_lock lock(roll->mutex);
    ++roll->ended;
    roll->changed.notify_all();
  });
}

void ThreadGroup::finish(std::optional<Clock::duration> patience) {
  std::vector<std::thread> threads = std::exchange(threads_, {});
  roll_->is_finishing = true;
  // A step of the user's may drop the last reference to its own loader.
  bool join =
      std::ranges::find(threads, std::this_thread::get_id(), &std::thread::get_id) == threads.end();
  if (join && patience) {
    std::unique_lock lock(roll_->mutex);
    join = roll_->changed.wait_for(lock, *patience, [&] { return roll_->ended >= threads.size(); });
  }
  for (std::thread& thread : threads) join ? thread.join() : thread.detach();
}

}  // namespace feedline
