#pragma once

#include <functional>
#include <vector>

#include "executors/pim/host/task.h"
#include "plan/lazy_field.h"

namespace feedline {

class IndexStore;

namespace pim {

/// The part of a sample's pending work that DPUs can do.
struct SampleTasks {
  /// Replaces the sample's pending work by the results of the tasks, which must all be done.
  /// Returns whether no work is left for the CPU.
  bool deliver(LazySample& sample) const {
    bool is_all = takes_all;
    for (const auto& delivery : deliveries) is_all &= delivery(sample);
    return is_all;
  }

  /// The tasks keep the sample's arrays alive, and write to arrays of their own.
  std::vector<Task> tasks;
  /// Each puts one field's result into the sample, and returns whether the field has no work left.
  std::vector<std::function<bool(LazySample&)>> deliveries;
  /// Whether every field with pending work got a task.
  bool takes_all = true;
};

/// Returns the tasks for a sample, on a machine with `dpus` DPUs. `indexes` may be null. Throws
/// DataError for a bad sample.
SampleTasks lower_sample(LazySample& sample, IndexStore* indexes, int dpus);

}  // namespace pim
}  // namespace feedline
