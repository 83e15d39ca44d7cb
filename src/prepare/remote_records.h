#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "executors/remote/remote_executor.h"
#include "feedline/prepare.h"
#include "prepare/sample_maker.h"
#include "runtime/runtime.h"

// Lets remote workers make the records of a prepared set, while this machine writes them. To the
// workers and the RemoteExecutor, a record is just a sample of a `record_source`.

namespace feedline {

/// Returns a source whose sample `i` holds the record that `ops` make of `source`'s sample `i`.
SourcePtr record_source(SourcePtr source, const std::vector<Op>& ops);

struct RemoteWorkers {
  /// The spec of their place.
  Value place;
  /// The number of shards to write at once, so that the workers stay busy.
  int writers;
  /// Starts a transport between the executor and the workers. It is called only if there are
  /// records to make.
  std::function<void(const std::shared_ptr<RemoteExecutor>&)> connect;
};

/// Does what `prepare` does. If `workers` is not null, they make the records.
SourcePtr prepare_with(const RemoteWorkers* workers, const SourcePtr& source,
                       const std::vector<Op>& ops, const std::string& path,
                       const PrepareOptions& options);

/// Returns a runtime that is connected to `workers`. `threads` make what the workers cannot.
std::unique_ptr<Runtime> connect_workers(const RemoteWorkers& workers, const SourcePtr& records,
                                         int threads);

/// Gives the records of consecutive samples in order.
class RecordSupplier {
 public:
  /// If `remote` is null, `maker` makes the records on the calling thread. Both must outlive this.
  RecordSupplier(const SampleMaker& maker, Runtime* remote, int64_t end)
      : maker_(maker), remote_(remote), end_(end) {}

  /// Returns how many samples from `index` on the next call of `take` will read.
  int64_t about_to_read(int64_t index) const;
  /// Throws DeviceError for a sample that is bad only on a worker.
  SampleMaker::Made take(int64_t index, Backend& backend);

 private:
  void request(int64_t first);

  const SampleMaker& maker_;
  Runtime* remote_;
  const int64_t end_;
  int64_t request_size_ = 4;
  /// An empty entry stands for a bad sample.
  std::deque<std::optional<SampleMaker::Made>> received_;
};

}  // namespace feedline
