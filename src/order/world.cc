#include "order/world.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/fail.h"
#include "core/threads/cpu_limits.h"
#include "core/threads/process.h"

namespace feedline {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
  const char* size_otherwise = nullptr;
};

// `srun --preserve-env` leaves SLURM_NTASKS at the whole job's, so the step's own count comes
// first.
constexpr std::array<Launcher, 4> kLaunchers{
    {{"RANK", "WORLD_SIZE"},
     {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
     {"PMI_RANK", "PMI_SIZE"},
     {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}}};

// A batch script or salloc's shell sees the variables of its whole job, but is one process. It has
// no step, or one of the reserved numbers just below 2^32.
bool is_outside_srun() {
  const std::string_view step = environment_variable("SLURM_STEP_ID");
  return !environment_variable("SLURM_JOB_ID").empty() &&
         (step.empty() || (step.size() == 10 && step.starts_with("42949672")));
}

// `srun -n8 --pty bash` gives the terminal to task 0, and a program that is typed there runs once.
// An srun that is typed there passes SLURM_PTY_PORT on, but its programs are in their task's
// process group, whereas an interactive shell gives each command a group of its own.
bool is_typed_into_srun_shell() {
  if (environment_variable("SLURM_PTY_PORT").empty() ||
      environment_variable("SLURM_PROCID") != "0") {
    return false;
  }
  const std::string_view text = environment_variable("SLURM_TASK_PID");
  pid_t task = 0;
  std::from_chars(text.begin(), text.end(), task);
  return task <= 0 || getpgid(task) != getpgrp();
}

// Whether the variable describes a Slurm job that this program is no task of.
bool is_inherited_from_slurm(std::string_view name) {
  if (name.starts_with("SLURM_")) return is_outside_srun() || is_typed_into_srun_shell();
  // srun sets PMI's variables too. MPICH's own launcher adds MPI_LOCALNRANKS.
  return name.starts_with("PMI_") && environment_variable("MPI_LOCALNRANKS").empty() &&
         is_typed_into_srun_shell();
}

std::optional<int> number_variable(const char* name) {
  const std::string_view text = environment_variable(name);
  if (text.empty() || is_inherited_from_slurm(name)) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    fail<ConfigError>("Loader: the variable {} must be an integer, got \"{}\"", name, text);
  }
  return number;
}

std::pair<std::optional<int>, std::optional<int>> launcher_rank_and_size() {
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = number_variable(launcher.rank);
    auto size = number_variable(launcher.size);
    if (!size && launcher.size_otherwise != nullptr)
      size = number_variable(launcher.size_otherwise);
    if (rank || size) return {rank, size};
  }
  return {};
}

}  // namespace

World find_world(const Settings& settings, std::optional<World> group) {
  std::optional<int> rank = settings.rank;
  std::optional<int> size = settings.world_size;
  if (!rank && size == 1) return {};
  if (!rank || !size) {
    auto [found_rank, found_size] =
        group ? std::pair(group->rank, group->size) : launcher_rank_and_size();
    if (size && found_size && size != found_size) {
      fail<ConfigError>("Loader: world_size is {} but the job has {} ranks; give rank too", *size,
                        *found_size);
    }
    if (!rank) rank = found_rank;
    if (!size) size = found_size;
  }
  if (!rank && size.value_or(1) > 1) {
    fail<ConfigError>(
        "Loader: the world size is {} but the rank is unknown; pass rank=, set RANK, or start "
        "torch.distributed before the first batch",
        size.value_or(1));
  }
  const World world{rank.value_or(0), size.value_or(1)};
  if (world.rank < 0 || world.rank >= world.size) {
    fail<ConfigError>("Loader: rank {} is not within a world_size of {}; give both", world.rank,
                      world.size);
  }
  return world;
}

int default_threads() {
  const auto [online, allowed, quota] = cpu_limits();

  // torchrun's ranks all inherit one affinity, but MPI and Slurm usually bind each to its own.
  double cores = std::min<double>(allowed, quota);
  if (const auto ranks = number_variable("LOCAL_WORLD_SIZE")) {
    cores /= std::max(*ranks, 1);
  } else {
    for (const char* name :
         {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_NTASKS_PER_NODE"}) {
      const int neighbours = std::max(number_variable(name).value_or(1), 1);
      cores = std::min(cores, std::min<double>(online, quota) / neighbours);
    }
  }
  return std::max(static_cast<int>(std::ceil(cores)), 1);
}

}  // namespace feedline
