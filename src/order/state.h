#pragma once

#include "feedline/source.h"
#include "order/epoch_orders.h"
#include "order/position.h"

// The saved form of a loader's position. docs/reference/formats.md describes it.

namespace feedline {

/// Raise this when the same pipeline and seed give different bytes.
inline constexpr int kStreamVersion = 1;
inline constexpr int64_t kMaxEpoch = int64_t{1} << 53;

struct LoaderState {
  SavedPosition position;
  int64_t seed = 0;
};

/// Returns "sequential", "shuffle", "sampler", or a built-in sampler's type.
std::string order_kind(const Settings& settings);

/// Returns the state as `state_dict` gives it.
Value save_state(const LoaderState& saved, const Source& source, const Settings& settings,
                 EpochOrders& orders);

/// Reads a state. Throws ConfigError unless this loader would continue with the same batches as the
/// one that saved it. `state` may be a list of all ranks' states. `world` is called only for a
/// stream.
LoaderState load_state(const Value& state, const Source& source, const Settings& settings,
                       EpochOrders& orders, const std::function<World()>& world);

}  // namespace feedline
