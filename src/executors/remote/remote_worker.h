#pragma once

#include "runtime/runtime.h"

namespace feedline {

/// The other end of a RemoteExecutor. It reads the source, and applies the steps before the split.
/// Any number of threads may call it.
class RemoteWorker {
 public:
  /// `ops` and `settings` are the trainer's, except for `threads`.
  RemoteWorker(SourcePtr source, std::vector<Op> ops, const Settings& settings);
  RemoteWorker(const RemoteWorker&) = delete;
  RemoteWorker& operator=(const RemoteWorker&) = delete;
  ~RemoteWorker() { close(); }

  /// Returns the reply to a request.
  Array answer(Array request);
  /// Returns how many samples a request needs to keep this worker busy.
  int64_t least_request() const { return least_request_; }
  /// Returns what has kept its cache from working so far.
  std::vector<std::string> problems() const { return runtime_->context()->reader->problems(); }
  void close() { runtime_->stop(std::chrono::seconds(1)); }

 private:
  std::unique_ptr<Runtime> runtime_;
  int64_t least_request_;
  // The threads' busy seconds that replies have reported so far.
  std::atomic<double> reported_reading_ = 0;
  std::atomic<double> reported_steps_ = 0;
};

}  // namespace feedline
