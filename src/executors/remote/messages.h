#pragma once

#include <string>
#include <vector>

#include "ops/partial_sample.h"
#include "pipeline/work_item.h"
#include "runtime/sample_counts.h"

// The messages between a RemoteExecutor and a RemoteWorker. Unpacking a malformed one throws Error.

namespace feedline {

/// The items must have no payload.
Array pack_request(const std::vector<WorkItem>& items);
std::vector<WorkItem> unpack_request(Array message, int64_t source_size);

/// What a worker made of one work item.
struct Outcome {
  enum class Kind : uint8_t {
    kMade,
    kDeclined,  ///< The trainer must make it, for example since computing it early could change it.
    kFailed,
  };

  Kind kind = Kind::kDeclined;
  PartialSample sample = {};
  SampleCounts counts = {};
  std::string reason = {};
  /// The HWC images that are sent as planes, which saves both sides from interleaving channels.
  std::vector<std::string> in_planes = {};
};

/// Computes the sample's pending work, and returns it as an outcome of the kind `kMade`.
Outcome compute_outcome(PartialSample sample, Backend& backend);

Array pack_reply(const std::vector<Outcome>& outcomes);
/// The result does not point into the message.
std::vector<Outcome> unpack_reply(Array message);

}  // namespace feedline
