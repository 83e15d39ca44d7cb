#pragma once

#include <functional>
#include <optional>

#include "executors/pim/host/task.h"
#include "plan/anchors.h"

namespace feedline::pim {

/// Counts what the host computed in float32, because the DPU's integers could not decide it.
struct HostMatchWork {
  int64_t anchors = 0;   ///< Anchors whose box was in doubt.
  int64_t overlaps = 0;  ///< Overlaps computed for those, and to find each box's best anchor.
};

/// Returns a task that calls `done` with exactly the result of match_anchors, and adds to
/// `host_work` if that is given. Returns nothing for over 256 boxes, an inverted box, a scale over
/// 4, or coordinates that are more than 8 times the longest side of an anchor.
///
/// A resident input lives on one DPU only. To use many DPUs, the anchors get one of `copies` keys,
/// chosen by a hash of the boxes.
std::optional<Task> lower(const AnchorMatch& match, int copies,
                          std::function<void(std::span<const int32_t>)> done,
                          HostMatchWork* host_work = nullptr);

}  // namespace feedline::pim
