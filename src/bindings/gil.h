#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <chrono>
#include <memory>

#include "core/threads/interrupt.h"

namespace feedline::python {

/// Runs `call`, which may take the GIL. Once Python is shutting down, it ends any other thread that
/// asks for the GIL by unwinding its stack, which would abort the process from C++. Such a thread
/// sleeps here until the process exits.
template <typename Call>
auto surviving_shutdown(Call call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

/// Returns a reference that any thread may drop. Its last owner may not have the GIL, and must not
/// wait for it, so the object is queued for Python's main thread to release.
std::shared_ptr<PyObject> share_reference(nanobind::handle object);

/// Holds the GIL for a scope, on any thread.
class HoldGil {
 public:
  HoldGil();
  HoldGil(const HoldGil&) = delete;
  HoldGil& operator=(const HoldGil&) = delete;
  ~HoldGil();

 private:
  PyGILState_STATE state_;
};

/// Releases the GIL for a scope.
class ReleaseGil {
 public:
  ReleaseGil() : thread_(PyEval_SaveThread()) {}
  ReleaseGil(const ReleaseGil&) = delete;
  ReleaseGil& operator=(const ReleaseGil&) = delete;
  ~ReleaseGil() {
    surviving_shutdown([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_;
};

/// Runs `call` without the GIL. Every call into the engine needs this: the engine calls Python
/// while it holds its lock, so waiting for that lock with the GIL would deadlock.
template <typename Call>
auto without_gil(Call call) {
  const ReleaseGil released;
  return call();
}

inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

/// Like `without_gil`, but `check_interrupt` inside `call` runs Python's signal handlers, so that
/// Ctrl-C stops long work.
template <typename Call>
auto interruptibly(Call call) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point checked = Clock::now();
  const InterruptScope scope([&] {
    if (Clock::now() - checked < std::chrono::milliseconds(50)) return;
    const HoldGil held;
    check_signals();
    checked = Clock::now();
  });
  return without_gil(call);
}

}  // namespace feedline::python
