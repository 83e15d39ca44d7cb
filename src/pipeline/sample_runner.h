#pragma once

#include "ops/partial_sample.h"
#include "ops/sequence.h"

namespace feedline {

/// How steps are applied. The defaults suit a real sample whose pending work is left to the CPU.
struct StepOptions {
  /// Set for a dry run, which assumes these headers for every file.
  const DryRunHeaders* assumed_headers = nullptr;
  /// Whether a GPU is to compute the work that the steps leave pending.
  bool on_gpu = false;
  /// If set, each step is stored here as it starts, so that a stall can be traced to it.
  std::atomic<const Operator*>* current_step = nullptr;
};

/// One sample on its way through a sequence of steps. The loader, the cache, `prepare`, remote
/// workers and the profiler all apply steps through this class.
///
/// Applying a step makes its draws and adds primitives to the fields' chains. Pixels are computed
/// only by `compute`, or by a step that needs them.
class SampleRunner {
 public:
  SampleRunner() = default;
  /// `steps` must outlive the runner. The first `sample.steps` of them count as applied.
  SampleRunner(const Sequence& steps, PartialSample sample, const DrawKey& key = {})
      : steps_(&steps), sample_(std::move(sample)), key_(key) {}

  LazySample& fields() { return sample_.fields; }
  const LazySample& fields() const { return sample_.fields; }
  size_t steps_done() const { return sample_.steps; }
  /// Returns a copy that shares no array which a step could change.
  SampleRunner clone() const;

  /// Applies those of the first `end` steps that have not been applied yet. Throws DataError for a
  /// bad sample.
  void run_to(size_t end, Backend& backend, const StepOptions& options = {});
  /// Applies all steps that are left.
  SampleRunner& run(Backend& backend, const StepOptions& options = {});
  /// Computes the pending work of every field.
  void compute(Backend& backend);

  /// Records that the sample has a lossy clip which a later step crops. See `can_compute_early`.
  void expect_lossy_seek(bool is_expected) { expects_lossy_seek_ = is_expected; }
  /// Returns whether computing the fields now, to store or send them, leaves the final result the
  /// same. It does not if a JPEG's scale depends on a later resize, or if a later crop would make
  /// a lossy audio decoder seek.
  bool can_compute_early() const;

 private:
  const Sequence* steps_ = nullptr;
  PartialSample sample_;
  DrawKey key_;
  bool expects_lossy_seek_ = false;
};

/// Returns the size of the fields' arrays.
int64_t bytes_in(const LazySample& sample);

/// Wraps the fields that a source has read, with no work pending.
LazySample make_lazy(Sample sample);

}  // namespace feedline
