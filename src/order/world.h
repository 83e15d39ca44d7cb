#pragma once

#include <optional>

#include "order/order.h"

// What a launcher (torchrun, MPI or Slurm) says about this process's role in a distributed job.

namespace feedline {

/// Returns this process's rank and the world size. The settings take precedence, then the
/// framework's process `group`, then the launcher's environment variables.
World find_world(const Settings& settings, std::optional<World> group);

/// Returns this rank's part of the usable cores, which it splits with the machine's other ranks.
int default_threads();

}  // namespace feedline
