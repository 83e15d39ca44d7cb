#pragma once

#include <optional>
#include <string>

// How much CPU the machine, the affinity mask and cgroups give this process.

namespace feedline {

/// The largest value of a `threads` setting.
inline constexpr int kMaxThreads = 4096;

struct CpuLimits {
  int online;    ///< The machine's cores.
  int allowed;   ///< The cores in this process's affinity mask.
  double quota;  ///< The cgroup quota in cores, or `online` if there is no quota.
};

CpuLimits cpu_limits();

/// Returns how many cores both the affinity mask and the cgroup quota allow, and at least 1.
int usable_cores();

/// Returns the tightest cgroup CPU quota, in cores, or nothing if none is set. Tests pass a `root`
/// that stands for "/".
std::optional<double> cpu_quota(const std::string& root = "");

}  // namespace feedline
