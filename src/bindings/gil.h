#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace feedline::python {

/// Once Python is shutting down, it ends any other thread that asks for the GIL by unwinding its
/// stack, which would abort the process from C++. Such a thread sleeps here until the exit.
template <typename Call>
auto surviving_shutdown(Call call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

class HoldGil {
 public:
  HoldGil() : state_(surviving_shutdown([] { return PyGILState_Ensure(); })) {}
  HoldGil(const HoldGil&) = delete;
  HoldGil& operator=(const HoldGil&) = delete;
  ~HoldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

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

/// Every call into the engine goes through this. The engine calls Python while it holds its lock,
/// so to wait for that lock with the GIL would deadlock.
template <typename Call>
auto without_gil(Call call) {
  const ReleaseGil released;
  return call();
}

}  // namespace feedline::python
