#pragma once

#include <functional>
#include <string>

#include "core/threads/clock.h"

namespace feedline::remote {

/// Lets one caller look something up while the others that need it wait, so that a thousand reads
/// do not all ask for it at once. The leader must store its result before this is destroyed.
class SingleFlight {
 public:
  /// Becomes the leader for `key`, or else waits until the leader is done or `deadline` passes.
  explicit SingleFlight(std::string key, Clock::time_point deadline = Clock::time_point::max());
  SingleFlight(const SingleFlight&) = delete;
  SingleFlight& operator=(const SingleFlight&) = delete;
  ~SingleFlight();

  bool is_leader() const { return is_leader_; }

 private:
  std::string key_;
  bool is_leader_ = false;
};

/// Calls `work` in a single flight, unless a call for `key` has returned true after `since`.
/// Returns whether either call did.
bool run_once_since(const std::string& key, Clock::time_point since,
                    const std::function<bool()>& work);

}  // namespace feedline::remote
