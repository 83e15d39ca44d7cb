#pragma once

#include <optional>
#include <string>

#include "order/order.h"

// What the launcher and the machine say about this process's share of the work.

namespace feedline {

/// The most that `threads` may be.
inline constexpr int kMaxThreads = 4096;

/// The settings come first, then the framework's process `group`, then the launcher's variables.
World find_world(const Settings& settings, std::optional<World> group);

/// The cores that affinity and control groups allow.
int usable_cores();
/// This rank's share of them.
int default_threads();

/// The cores' worth of time that control groups allow, if they set a limit. `root` stands for "/".
std::optional<double> cpu_quota(const std::string& root = "");

}  // namespace feedline
