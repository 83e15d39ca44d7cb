#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "executors/pim/host/task.h"
#include "plan/lazy_field.h"

namespace feedline {

class IndexStore;

namespace pim {

/// What DPUs can do of the work that is pending in one sample.
class SampleTasks {
 public:
  /// Throws DataError for a bad sample. `indexes` may be null.
  SampleTasks(LazySample& sample, IndexStore* indexes, int dpus);

  /// They share the sample's arrays, and write to arrays of their own.
  std::vector<Task>& tasks() { return tasks_; }
  /// Once all tasks are done, puts their results in place of the work. Returns whether that was all
  /// of it.
  bool deliver(LazySample& sample) const;

 private:
  // Each returns whether DPUs can take it.
  bool add_pixels(const std::string& name, const Chain& chain, IndexStore* indexes);
  bool add_sound(const std::string& name, const audio::Chain& chain);
  bool add_match(const std::shared_ptr<PendingMatch>& pending, int dpus);

  std::vector<Task> tasks_;
  /// Each returns whether its field has no work left.
  std::vector<std::function<bool(LazySample&)>> deliveries_;
  bool takes_all_ = true;
};

}  // namespace pim
}  // namespace feedline
