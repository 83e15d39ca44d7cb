#include "io/http/easy_handle.h"

#include <vector>

#include "io/remote/failures.h"
#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

// `lock_remote_state` guards it. It is never destroyed, since a worker thread may outlive the
// program's statics. An idle handle has no socket, so a forked child may use it.
auto* const kIdleHandles = new std::vector<CURL*>();

}  // namespace

EasyHandle::EasyHandle() {
  if (const auto lock = lock_remote_state(); !kIdleHandles->empty()) {
    handle_ = kIdleHandles->back();
    kIdleHandles->pop_back();
    return;
  }
  handle_ = libcurl()->easy_init();
  if (handle_ == nullptr) throw TransientFailure("libcurl cannot start");
}

EasyHandle::~EasyHandle() {
  if (!is_reusable_) {
    libcurl()->easy_cleanup(handle_);
    return;
  }
  libcurl()->easy_reset(handle_);
  const auto lock = lock_remote_state();
  kIdleHandles->push_back(handle_);
}

void EasyHandle::free_idle() {
  std::vector<CURL*> idle;
  {
    const auto lock = lock_remote_state();
    idle.swap(*kIdleHandles);
  }
  for (CURL* handle : idle) libcurl()->easy_cleanup(handle);
}

}  // namespace feedline::remote
