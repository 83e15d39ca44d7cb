#pragma once

#include "core/threads/clock.h"

namespace feedline {

/// Holds the worker threads of all loaders between two samples while the process forks. A child
/// would wait for ever for a lock that one of them held, in our code or in the user's.
class ForkGate {
 public:
  /// A worker thread holds one of these while it works on a sample.
  class Pass {
   public:
    /// Waits until the gate is open.
    Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass();
  };

  /// Closes the gate, and waits until no thread has a pass. It waits no longer than `timeout`,
  /// since a sample may be stuck. A forked child finds the gate open, and must not destroy this.
  explicit ForkGate(Clock::duration timeout);
  ForkGate(const ForkGate&) = delete;
  ForkGate& operator=(const ForkGate&) = delete;
  ~ForkGate();
};

}  // namespace feedline
