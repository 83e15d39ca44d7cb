#pragma once

#include "io/http/libcurl.h"

namespace feedline::remote {

/// libcurl's handle for one request, with its options unset. Handles are reused, since each holds
/// the TLS sessions that a new connection can resume. The owner must hold one of the
/// `request_slots`, which therefore also limit the idle handles.
class EasyHandle {
 public:
  EasyHandle();
  EasyHandle(const EasyHandle&) = delete;
  EasyHandle& operator=(const EasyHandle&) = delete;
  ~EasyHandle();

  CURL* get() const { return handle_; }
  /// Call this after a clean transfer. After a broken one, libcurl 7.88 rejects some options.
  void allow_reuse() { is_reusable_ = true; }

  static void free_idle();

 private:
  CURL* handle_ = nullptr;
  bool is_reusable_ = false;
};

}  // namespace feedline::remote
