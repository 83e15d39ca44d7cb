#pragma once

#include <functional>
#include <optional>

#include "executors/pim/host/task.h"
#include "plan/audio/chain.h"

namespace feedline::pim {

/// Returns a task for the longest prefix of `chain` that DPUs can approximate in 16 bits: slices
/// and resampling, then optionally a spectrum, then optionally bands. `done` receives a chain that
/// starts from the result and has the remaining steps, for any back end to run. Returns nothing if
/// the prefix has neither a resampling nor a spectrum, is too long, or has values that are not
/// finite.
///
/// The input never stays resident, since an earlier step may make it differ in every epoch. This
/// decodes the needed window, so it throws DataError for a damaged file.
std::optional<Task> lower(const audio::Chain& chain, std::function<void(audio::Chain)> done);

/// Returns whether DPUs can run the primitive, provided that it comes in the order given above.
bool can_lower(const audio::Primitive& primitive);

}  // namespace feedline::pim
