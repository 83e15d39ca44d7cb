#pragma once

#include <string>
#include <vector>

#include "ops/operator.h"

// A step's identity is the JSON that a prepared set stores to recognize it. It is the step's spec,
// except that a Map, which has no spec, is `{"op": "Map", "fn": ...}`.

namespace feedline {

/// A step that can be prepared although it contains other steps, which may have no spec.
class StepHolder {
 public:
  virtual ~StepHolder() = default;
  /// Returns the step's spec, with each group of nested steps as a list of their identities.
  virtual Value identity() const = 0;
};

Value identity_of(const Op& step);
List identities_of(const std::vector<Op>& steps);

/// Returns whether the step is a Map or contains one.
bool holds_function(const Value& identity);
/// Returns whether the step is or contains a Map without a version. Sets that were prepared before
/// Maps had versions store such steps.
bool holds_unversioned_function(const Value& identity);

/// Returns whether two identities are the same step, even if another release wrote one with fewer
/// defaults. Throws ConfigError if they name the same operator, and either is not the identity of a
/// step that can be prepared.
bool is_same_step(const Value& identity, const Value& other);
/// Returns whether one of `steps` could repeat one of `done`, with the same or other arguments.
bool may_repeat(const List& done, const List& steps);

/// Describes the step for a message, without the arguments that have their default values.
std::string describe_step(const Value& identity);

}  // namespace feedline
