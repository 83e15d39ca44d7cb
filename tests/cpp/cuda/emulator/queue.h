#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>

namespace feedline::cuda::emulator {

/// A stream. It runs nothing until it is forced to, so code that forgets to wait sees stale bytes.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  struct Point {
    std::shared_ptr<Queue> queue;
    int64_t position = 0;

    bool is_reached() const { return !queue || queue->started_ >= position; }
    void reach() const {
      while (!is_reached()) {
        const std::function<void()> step = std::move(queue->steps_.front());
        queue->steps_.pop_front();
        ++queue->started_;
        step();
      }
    }
  };

  void add(std::function<void()> step) { steps_.push_back(std::move(step)); }
  Point end() { return {shared_from_this(), started_ + std::ssize(steps_)}; }

 private:
  std::deque<std::function<void()>> steps_;
  int64_t started_ = 0;
};

}  // namespace feedline::cuda::emulator
