#pragma once

#include <string>
#include <vector>

#include "runtime/job.h"

// What a trainer and a remote worker say to each other. Unpacking throws Error for a malformed one.

namespace feedline {

Array pack_request(const std::vector<Pick>& picks);
std::vector<Pick> unpack_request(Array message, int64_t source_size);

/// What became of one pick.
struct Outcome {
  enum class Kind : uint8_t {
    kMade,
    kDeclined,  ///< To compute it at the cut could change the batch.
    kFailed,
  };

  Kind kind = Kind::kDeclined;
  PartialSample sample = {};
  SampleCounts counts = {};
  std::string reason = {};
  /// Images that are HWC, but travel as planes, which spares both sides a shuffle.
  std::vector<std::string> in_planes = {};
};

/// Computes what is pending.
Outcome made(PartialSample sample, Backend& backend);

Array pack_reply(const std::vector<Outcome>& outcomes);
/// The result does not share the message's memory.
std::vector<Outcome> unpack_reply(Array message);

}  // namespace feedline
