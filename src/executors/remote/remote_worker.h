#pragma once

#include <memory>

#include "feedline/loader.h"
#include "runtime/scheduler.h"

namespace feedline {

/// The engine on another machine: it reads the source, and does the steps before the cut. Any
/// number of threads may call it.
class RemoteWorker {
 public:
  /// `ops` and `settings` are the trainer's, but for `threads`.
  RemoteWorker(SourcePtr source, std::vector<Op> ops, const Settings& settings);
  RemoteWorker(const RemoteWorker&) = delete;
  RemoteWorker& operator=(const RemoteWorker&) = delete;
  ~RemoteWorker() { close(); }

  /// The reply to a RemoteExecutor's request.
  Array answer(Array request);
  /// How many samples it takes to keep it busy.
  int64_t least_request() const;
  /// As an Engine's.
  std::vector<std::string> problems() const { return workshop_->reader->problems(); }
  void close();

 private:
  std::shared_ptr<const PipelineContext> workshop_;
  Scheduler scheduler_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace feedline
