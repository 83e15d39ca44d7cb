#include "bindings/gil.h"

#include <pthread.h>

#include <atomic>
#include <memory>
#include <mutex>

namespace feedline::python {
namespace {

using Clock = std::chrono::steady_clock;

// Worker threads that hold the GIL for long queue here, so that only one of them competes for it
// with the training thread, which needs it again after each call into its framework. Short calls
// skip the queue, since they take less time than a hand-over. So do calls that release the GIL,
// since they gain from overlapping.
std::mutex gil_queue;
constexpr auto kLongCall = std::chrono::microseconds(500);
int64_t calls_begun = 0;  // Guarded by the GIL.

// A child has none of the threads that may hold the queue.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&gil_queue); });

thread_local struct {
  bool is_worker = false;  // False for a thread that Python started.
  int holds = 0;
  int64_t call = 0;
  Clock::time_point began;
  bool has_kept_it_long = false;  // Whether the last call held the GIL for long.
} caller;

/// Keeps a worker's Python thread alive between calls, and with it the user's `threading.local`s.
class PythonThread {
 public:
  /// The caller must hold the GIL.
  PythonThread() {
    PyGILState_Ensure();
    caller.is_worker = true;
  }
  PythonThread(const PythonThread&) = delete;
  PythonThread& operator=(const PythonThread&) = delete;
  ~PythonThread() {
    caller.is_worker = false;
    if (Py_IsInitialized() == 0) return;
    surviving_shutdown([] {
      PyGILState_Ensure();
      PyGILState_Release(PyGILState_LOCKED);
      PyGILState_Release(PyGILState_UNLOCKED);
    });
  }
};

struct Reference {
  PyObject* object;
  Reference* next = nullptr;
};

std::atomic<Reference*> unreleased = nullptr;

int release_references(void* /*unused*/) {
  for (Reference* reference = unreleased.exchange(nullptr); reference != nullptr;) {
    Py_DECREF(reference->object);
    delete std::exchange(reference, reference->next);
  }
  return 0;
}

void release_later(Reference* reference) {
  Reference* head = unreleased;
  do {
    reference->next = head;
  } while (!unreleased.compare_exchange_weak(head, reference));
  // If Python's queue is full, the next call releases this reference too.
  if (Py_IsInitialized() != 0) Py_AddPendingCall(release_references, nullptr);
}

}  // namespace

std::shared_ptr<PyObject> share_reference(nanobind::handle object) {
  release_references(nullptr);  // The main thread may be blocked while another one takes batches.
  const std::shared_ptr<Reference> owner(new Reference{object.inc_ref().ptr()}, release_later);
  return {owner, object.ptr()};
}

HoldGil::HoldGil() {
  const bool is_new = PyGILState_GetThisThreadState() == nullptr;
  const bool is_outermost = caller.holds++ == 0;
  std::unique_lock turn(gil_queue, std::defer_lock);
  // Only worker threads queue. Any other thread may already hold the GIL, which the first in the
  // queue is waiting for.
  if (is_outermost && caller.is_worker && caller.has_kept_it_long) turn.lock();
  state_ = surviving_shutdown([] { return PyGILState_Ensure(); });
  if (is_outermost) {
    caller.call = ++calls_begun;
    caller.began = Clock::now();
  }
  if (is_new) {
    thread_local const PythonThread kept;
  }
}

HoldGil::~HoldGil() {
  if (--caller.holds == 0) {
    caller.has_kept_it_long = caller.call == calls_begun && Clock::now() - caller.began > kLongCall;
  }
  PyGILState_Release(state_);
}

}  // namespace feedline::python
