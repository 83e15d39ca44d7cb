#pragma once

#include <ucontext.h>

#include <cstddef>
#include <functional>

namespace feedline {

/// Runs a function on a stack of its own, so that it can stop half way and go on later. One thread
/// must make all the calls.
class ExecutionContext {
 public:
  /// `body` must not throw. Throws std::bad_alloc if there is no memory for the stack.
  explicit ExecutionContext(std::function<void()> body);
  ExecutionContext(const ExecutionContext&) = delete;
  ExecutionContext& operator=(const ExecutionContext&) = delete;
  /// The body must have ended, or never have started.
  ~ExecutionContext();

  /// Runs the body until it calls `suspend` or ends. Returns whether it has ended.
  bool resume();
  /// Returns from `resume`. Only the body may call it.
  void suspend();

 private:
  /// `__cxa_eh_globals` of the Itanium C++ ABI: the exceptions that a thread is handling.
  struct Exceptions {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  static void enter();
  void swap_exceptions();

  std::function<void()> body_;
  void* stack_;
  ucontext_t inner_{};
  ucontext_t outer_{};
  Exceptions exceptions_;
  bool has_ended_ = false;
  // The sanitizers must be told of each switch.
  [[maybe_unused]] const void* outer_stack_ = nullptr;
  [[maybe_unused]] size_t outer_stack_bytes_ = 0;
  [[maybe_unused]] void* inner_for_tsan_ = nullptr;
  [[maybe_unused]] void* outer_for_tsan_ = nullptr;
};

}  // namespace feedline
