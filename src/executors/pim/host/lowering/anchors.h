#pragma once

#include <functional>
#include <optional>

#include "executors/pim/host/task.h"
#include "plan/anchors.h"

namespace feedline::pim {

/// How much of a match the host computed in float32, since integers left it too close to call.
struct SettledOnHost {
  int64_t anchors = 0;   ///< Whose box was in doubt.
  int64_t overlaps = 0;  ///< For those, and for finding each box's best anchor.
};

/// A task that calls `done` with exactly what match_anchors gives, and adds to `settled`, if given.
/// Nothing for over 256 boxes, a box that is inside out, a scale over 4, or coordinates that are
/// more than 8 times the longest side of an anchor.
///
/// A resident input is on one DPU only, so the anchors go by `copies` keys, chosen by the boxes.
std::optional<Task> lower(const AnchorMatch& match, int copies,
                          std::function<void(std::span<const int32_t>)> done,
                          SettledOnHost* settled = nullptr);

}  // namespace feedline::pim
