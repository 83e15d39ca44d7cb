#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/step_executor.h"

namespace feedline {

/// The executors that a pipeline and its settings ask for. Copies refer to the same executors.
class ExecutorSet {
 public:
  /// Opens the executors, and chains them so that `last` receives the jobs that they pass on.
  /// Throws ConfigError or DeviceError.
  ExecutorSet(const Pipeline& pipeline, const Settings& settings, bool is_forked,
              std::shared_ptr<Executor> last);

  /// Returns the executors in the order of the chain, without `last`.
  const std::vector<std::shared_ptr<Executor>>& all() const { return executors_; }
  /// Returns the start of the chain, to which jobs are submitted.
  Executor& first() const { return *first_; }
  const std::vector<SegmentPlan>& segments() const { return segments_; }
  /// Returns the executor that applies steps itself, or null.
  StepExecutor* step_executor() const { return step_executor_; }
  /// Returns whether that executor is to apply any of the first `count` steps.
  bool applies_any_of_first(size_t count) const;
  /// Returns how many steps it is to apply before a worker thread or another executor has any.
  size_t leading_steps() const;
  /// Returns the number of the first step that has a Map and is not the step executor's, or
  /// SIZE_MAX.
  size_t first_local_map() const { return first_local_map_; }

  /// Returns the executor of class T, or null.
  template <typename T>
  std::shared_ptr<T> find() const {
    for (const auto& executor : executors_) {
      if (auto found = std::dynamic_pointer_cast<T>(executor)) return found;
    }
    return nullptr;
  }

  /// Returns the sum of the executors' `lookahead`.
  Lookahead lookahead() const;
  /// Asks the executors for work for an idle thread. The last thread to go idle passes the number
  /// of the `oldest` job, up to which the executors are flushed if none has work.
  void on_idle(std::optional<int64_t> oldest) const;

 private:
  std::vector<std::shared_ptr<Executor>> executors_;
  std::shared_ptr<Executor> first_;
  std::vector<SegmentPlan> segments_;
  StepExecutor* step_executor_ = nullptr;
  size_t first_local_map_ = SIZE_MAX;
};

}  // namespace feedline
