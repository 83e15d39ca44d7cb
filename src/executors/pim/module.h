#pragma once

#include <memory>
#include <optional>

#include "executors/pim/host/runtime.h"
#include "executors/pim/host/sample_tasks.h"
#include "executors/pim/report/replay.h"

// The files in this folder are part of the engine. Its subfolders are libfeedline_pim.so, which is
// loaded when a process first uses DPUs. The engine may use the module's structs and interfaces,
// but calls its functions only through `Module`.

namespace feedline::pim {

/// The module's functions. Each but the first is the function of the same name.
struct Module {
  /// Opens DPUs. Real ones must first pass `check_against_the_cpu`. Throws DeviceError.
  std::unique_ptr<TaskRunner> (*open_dpus)(const RuntimeOptions& options);
  SampleTasks (*lower_sample)(LazySample& sample, IndexStore* indexes, int dpus);
  std::optional<Recording> (*record)(const Task& task);
  std::unique_ptr<Replay> (*make_replay)(int dpus, const DispatchLimits& limits);
  Seconds (*link_seconds)(const Traffic& traffic, int ranks);
};

/// Returns the module's functions, and loads it at the first call. Throws a DeviceError that says
/// what to do if it cannot be loaded.
const Module& loaded_module();

}  // namespace feedline::pim
