#pragma once

#include <string>
#include <vector>

#include "feedline/source.h"
#include "ops/operator.h"
#include "ops/partial_sample.h"

namespace feedline {

/// A source whose samples have been through some steps, such as a prepared set. `read` gives their
/// plain fields. The engine reads lazy fields instead, which also carry what later steps need.
class PartialSource : public Source {
 public:
  /// Returns the `identity_of` each step that has been applied.
  virtual const List& steps() const = 0;
  /// Returns the identities of the steps that are known to follow, even if they look like a repeat.
  virtual const List& later_steps() const = 0;
  /// Returns a sample as it is stored, which may be before the last of the steps.
  virtual PartialSample read_stored(int64_t index) const = 0;
  /// Applies the steps that are missing.
  virtual LazySample complete(PartialSample stored, Backend& backend) const = 0;
  LazySample read_lazy(int64_t index, Backend& backend) const {
    return complete(read_stored(index), backend);
  }
  /// Returns what the steps make of a sample with these headers. Throws EndOfDryRun if that is not
  /// known.
  virtual LazySample dry_run(const DryRunHeaders& assumed_headers, Backend& backend) const = 0;
};

/// The steps that a source has applied already, seen through Subset and Concat.
class AppliedPrefix {
 public:
  /// `source` must outlive this. Throws ConfigError if its parts have been through different steps.
  explicit AppliedPrefix(const Source& source);

  /// Returns whether the source has applied any step.
  explicit operator bool() const { return !parts_.empty(); }
  size_t size() const { return steps_.size(); }
  std::vector<std::string> step_names() const;

  /// Returns the operators that are left to apply. `ops` may start with all of the applied steps,
  /// have none like them, or be the `later_steps`. Throws ConfigError for anything else.
  std::vector<Op> remaining(const std::vector<Op>& ops) const;

  // These three forward to the PartialSource that has the sample.
  PartialSample read_stored(int64_t index) const;
  LazySample complete(PartialSample stored, int64_t index, Backend& backend) const;
  LazySample dry_run(const DryRunHeaders& assumed_headers, Backend& backend) const;

 private:
  std::pair<const PartialSource*, int64_t> locate(int64_t index) const;
  void find_uneven_fields();
  LazySample with_uneven_listed(LazySample sample) const;

  const Source* source_;
  std::vector<const PartialSource*> parts_;
  List steps_;
  std::vector<std::string> uneven_;  ///< The fields whose shape differs between parts.
};

}  // namespace feedline
