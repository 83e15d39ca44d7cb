#pragma once

#include <optional>
#include <string>
#include <vector>

#include "feedline/source.h"
#include "ops/branches/ray.h"
#include "ops/sequence.h"
#include "order/order.h"
#include "pipeline/applied_prefix.h"
#include "runtime/statistics.h"

namespace feedline {

/// A source and operators: a function from a sample's number and place to its lazy field.
class Pipeline {
 public:
  /// Of On(Ray). A worker stops at the cut.
  enum class Side : uint8_t { kTrainer, kWorker };

  /// Rehearses the operators without data, and throws ConfigError if they cannot work.
  Pipeline(SourcePtr source, std::vector<Op> ops, Side side = Side::kTrainer);

  const Source& source() const { return *source_; }
  /// As they were given, with any that the source has applied already.
  const std::vector<Op>& ops() const { return ops_; }
  const std::vector<Op>& ops_left() const { return steps_.ops(); }
  /// How many the source has applied.
  size_t prepared_steps() const { return applied_prefix_.size(); }
  const std::optional<RayCut>& cut() const { return cut_; }
  /// How many steps `apply_segment` goes through, and whether one beyond them crops audio.
  size_t last_step() const { return side_ == Side::kWorker && cut_ ? cut_->steps : SIZE_MAX; }
  bool is_cropped_later() const { return side_ == Side::kWorker && cut_ && cut_->is_cropped_later; }
  /// Whether the source and all steps that are left to do are pure.
  bool is_pure() const;

  /// Applies the operators, with the draws of `key`. The images' chains are left to run.
  LazySample lazy(Sample sample, const DrawKey& key, Backend& backend) const;
  // The same in parts, for a sample that leaves the CPU between them.
  const std::vector<Sequence::Segment>& segments() const { return steps_.segments(); }
  /// Computes nothing. Its count of steps begins with the prepared ones.
  PartialSample fetch(int64_t index) const;
  /// Finishes the prepared steps, and counts only those after them.
  PartialSample take_up(PartialSample fetched, int64_t index, Backend& backend) const;
  static LazySample begin(Sample sample);
  /// It leaves out the pipeline's first `steps_done`.
  void apply_segment(size_t segment, LazySample& sample, const Context& context,
                     size_t steps_done = 0) const;
  /// Throws DataError if a batch cannot hold the fields.
  static void check_fields(const LazySample& sample);

  /// Applies the operators that work on whole batches. `key` is the first sample's.
  void finish(Batch& batch, const DrawKey& key, Backend& backend) const;

  /// The names in a batch, or null if they cannot be known without data.
  Value field_names() const;
  /// The operators, and what becomes of each field, a line each.
  std::string explain() const;

 private:
  /// Nothing if the source or a step cannot be foreseen.
  std::optional<LazySample> dry_run(const DryRunHeaders& assumed_headers) const;
  void check();

  SourcePtr source_;
  std::vector<Op> ops_;
  AppliedPrefix applied_prefix_;
  Side side_;
  std::optional<RayCut> cut_;
  Sequence steps_;
  std::optional<LazySample> foreseen_;
};

}  // namespace feedline
