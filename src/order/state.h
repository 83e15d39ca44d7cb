#pragma once

#include "feedline/source.h"
#include "order/epoch_orders.h"
#include "order/position.h"

// The saved form of a loader's position. docs/reference/formats.md describes it.

namespace feedline {

/// Rises when the same pipeline and seed give other bytes.
inline constexpr int kStreamVersion = 1;
inline constexpr int64_t kMaxEpoch = int64_t{1} << 53;

struct LoaderState {
  SavedPosition position;
  int64_t seed = 0;
};

/// "sequential", "shuffle", "sampler", or a built-in sampler's type.
std::string order_kind(const Settings& settings);

Value save_state(const LoaderState& saved, const Source& source, const Settings& settings,
                 EpochOrders& orders);

/// Throws ConfigError unless the rest of the stream would be what it was where `state` was saved.
LoaderState load_state(const Value& state, const Source& source, const Settings& settings,
                       EpochOrders& orders);

}  // namespace feedline
