#include "core/threads/cpu_limits.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>

namespace feedline {
namespace {

std::optional<double> quota_of(const std::string& group) {
  double quota = 0;
  double period = 0;
  // cgroup v2 has one file, which starts with "max" for no limit. v1 has two files, and uses -1.
  if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

int allowed_cores(int online) {
  std::array<cpu_set_t, 16> sets{};  // One set holds 1,024 cores.
  if (sched_getaffinity(0, sizeof sets, sets.data()) != 0) return online;
  return CPU_COUNT_S(sizeof sets, sets.data());
}

}  // namespace

std::optional<double> cpu_quota(const std::string& root) {
  std::optional<double> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "number:controllers:path", and version 2 names no controller.
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() &&
        fmt::format(",{},", controllers).find(",cpu,") == std::string::npos) {
      continue;
    }
    // Any ancestor may set the limit, and in a container only the root is visible.
    for (std::string path = line.substr(second + 1);; path.resize(path.rfind('/'))) {
      const auto quota = quota_of(fmt::format("{}/sys/fs/cgroup/{}{}", root, controllers, path));
      if (quota) tightest = std::min(*quota, tightest.value_or(*quota));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return tightest;
}

CpuLimits cpu_limits() {
  const auto online = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return {online, allowed_cores(online), cpu_quota().value_or(online)};
}

int usable_cores() {
  const CpuLimits limits = cpu_limits();
  return std::max(static_cast<int>(std::ceil(std::min<double>(limits.allowed, limits.quota))), 1);
}

}  // namespace feedline
