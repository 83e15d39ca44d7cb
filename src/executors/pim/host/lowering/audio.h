#pragma once

#include <functional>
#include <optional>

#include "executors/pim/host/task.h"
#include "plan/audio/chain.h"

namespace feedline::pim {

/// A task for the longest start of `chain` that DPUs can approximate in 16 bits: slices and
/// resampling, then perhaps a spectrum, then perhaps bands. `done` gets a chain that starts from
/// the result and has the remaining steps, for any back end to run.
///
/// The input never stays resident, since an earlier step may have made it differ in every epoch.
/// It decodes the window here, so it throws DataError for a damaged file. Nothing if that start has
/// neither a resampling nor a spectrum, is too long, or has values that are not finite.
std::optional<Task> lower(const audio::Chain& chain, std::function<void(audio::Chain)> done);

/// Whether DPUs can run it, where it comes in the order above.
bool can_lower(const audio::Primitive& primitive);

}  // namespace feedline::pim
