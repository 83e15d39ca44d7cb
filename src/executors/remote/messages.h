#pragma once

#include <string>
#include <vector>

#include "core/packing.h"
#include "ops/partial_sample.h"
#include "pipeline/work_item.h"
#include "runtime/sample_counts.h"
#include "runtime/step_executor.h"

// The messages between the trainer and a RemoteWorker or a ProcessWorker. Unpacking a malformed one
// throws Error.

namespace feedline {

/// The items must have no payload.
Array pack_request(const std::vector<WorkItem>& items);
std::vector<WorkItem> unpack_request(Array message, int64_t source_size);

/// Packs what a ProcessWorker needs to know of each task.
Array pack_tasks(const std::vector<const StepTask*>& tasks);
std::vector<StepTask> unpack_tasks(Array message);

/// What a worker made of one work item.
struct Outcome {
  enum class Kind : uint8_t {
    kMade,
    kDeclined,  ///< Memory ran out, or computing it early could change it.
    kBad,       ///< The sample is at fault. Only a ProcessWorker decides that.
    kFailed,
  };

  Kind kind = Kind::kDeclined;
  PartialSample sample = {};
  SampleCounts counts = {};
  /// The worker's time on it. A RemoteWorker gives the mean of its recent samples.
  WorkTimes times = {};
  std::string reason = {};
  /// The front end's record of the exception behind `reason`.
  std::string cause = {};
  /// The HWC images that are sent as planes, which saves both sides from interleaving channels.
  std::vector<std::string> in_planes = {};
};

/// Computes the sample's pending work, and returns it as an outcome of the kind `kMade`.
Outcome compute_outcome(PartialSample sample, Backend& backend);

Array pack_reply(const std::vector<Outcome>& outcomes);
std::vector<Outcome> unpack_reply(Array message, Unpacker::Arrays arrays);

}  // namespace feedline
