#pragma once

#include <optional>
#include <string>
#include <vector>

#include "feedline/source.h"
#include "ops/partial_sample.h"
#include "ops/prefix.h"
#include "pipeline/applied_prefix.h"
#include "pipeline/remote_split.h"
#include "pipeline/sample_runner.h"
#include "pipeline/work_item.h"

namespace feedline {

/// A source, and the steps that its samples have yet to go through. It has no threads and no
/// state, so any thread may use it.
class Pipeline {
 public:
  /// Which side of a remote split this process is on.
  enum class Side : uint8_t { kTrainer, kWorker };

  /// Checks the steps in a dry run, and throws ConfigError if they cannot work.
  Pipeline(SourcePtr source, std::vector<Op> ops, Side side = Side::kTrainer);

  const Source& source() const { return *source_; }
  const SourcePtr& shared_source() const { return source_; }
  /// Returns the operators as they were given, with any that a prepared source has applied.
  const std::vector<Op>& ops() const { return ops_; }
  /// Returns the steps that are left to apply.
  const Sequence& steps() const { return steps_; }
  /// Returns how many steps a prepared source has applied already.
  size_t prepared_steps() const { return applied_prefix_.size(); }
  const std::optional<RemoteSplit>& split() const { return split_; }
  bool is_remote_worker() const { return side_ == Side::kWorker && split_; }
  /// Returns how many of `steps` this process applies. A remote worker stops at the split.
  size_t local_steps() const {
    return split_ && side_ == Side::kWorker ? split_->steps : steps_.size();
  }
  /// Returns the number of steps up to and including the last Filter, or 0.
  size_t filtered_steps() const { return filtered_steps_; }
  /// Returns whether the source and all steps that are left are pure.
  bool is_pure() const;

  /// Reads a sample, and computes nothing. The result's count of steps includes prepared ones.
  PartialSample read(int64_t index) const;
  /// Like `read`, but also gives a Python dataset the seed for the item's draws.
  PartialSample read(const WorkItem& item) const;
  /// Returns a runner for a sample that came from `read`, a cache or a remote worker. It first
  /// applies any prepared steps that the stored sample lacks.
  SampleRunner start(PartialSample sample, int64_t index, const DrawKey& key,
                     Backend& backend) const;
  /// Undoes `start`, for a sample that goes on elsewhere.
  PartialSample take(SampleRunner sample) const;
  /// Applies steps, but none from `end` on, until computing the sample's fields leaves the final
  /// result the same. See `SampleRunner::can_compute_early`.
  void run_until_computable(SampleRunner& sample, size_t end, Backend& backend,
                            const StepOptions& options) const;
  /// Applies all steps to a sample of a source that is not prepared. Their work stays pending.
  LazySample apply(Sample sample, const DrawKey& key, Backend& backend) const;
  /// Throws DataError if a batch cannot hold these fields.
  static void check_fields(const LazySample& sample);

  /// Returns the names in a batch, or null if they cannot be known without data.
  Value field_names() const;
  /// Describes the operators and what becomes of each field, a line each.
  std::string explain() const;

 private:
  /// Returns nothing if the source or a step cannot tell its result without data.
  std::optional<LazySample> dry_run(const DryRunHeaders& assumed_headers) const;
  void check();

  SourcePtr source_;
  std::vector<Op> ops_;
  AppliedPrefix applied_prefix_;
  Side side_;
  std::optional<RemoteSplit> split_;
  Sequence steps_;
  /// The same steps, without any On.
  std::vector<Op> flat_steps_ = steps_of(steps_.ops());
  size_t filtered_steps_ = 0;
  std::optional<LazySample> dry_run_result_;
};

}  // namespace feedline
