#include "core/threads/shared_loop.h"

#include <algorithm>
#include <utility>

#include "core/geometry.h"
#include "core/threads/serial_section.h"

namespace feedline {
namespace {

// Copying this much takes a few times as long as waking a thread.
constexpr int64_t kLoopChunkBytes = int64_t{1} << 20;

thread_local SharedLoop::Publisher publish_loop;

}  // namespace

void run_shared_loop(int64_t count, int64_t bytes_each, const LoopBody& body) {
  const int64_t chunk = divide_up(kLoopChunkBytes, std::max<int64_t>(bytes_each, 1));
  if (!publish_loop || count < 2 * chunk) return body(0, count);
  const auto loop = std::make_shared<SharedLoop>(count, chunk, body);
  publish_loop(loop);
  loop->work();
  loop->join();
}

void SharedLoop::publish_with(Publisher publisher) { publish_loop = std::move(publisher); }

void SharedLoop::work() {
  for (int64_t begin = 0; (begin = next_.fetch_add(chunk_)) < count_;) {
    const int64_t end = std::min(begin + chunk_, count_);
    std::exception_ptr failure;
    try {
      const ParallelSection parallel;
      body_(begin, end);
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    if (failure) failure_ = std::exchange(failure, nullptr);
    unfinished_ -= end - begin;
    if (unfinished_ == 0) finished_.notify_one();
  }
}

void SharedLoop::join() {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [this] { return unfinished_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace feedline
