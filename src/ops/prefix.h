#pragma once

#include <vector>

#include "ops/operator.h"

// Splits a pipeline's steps into the first ones and the rest. Throughout, the operators inside an
// On count as steps, and the On itself does not.

namespace feedline {

/// The first steps of a pipeline, whose result is to be cached or prepared.
struct Prefix {
  /// Finds the longest prefix of `ops`, up to `most_steps`, whose result is the same in every
  /// epoch.
  explicit Prefix(const std::vector<Op>& ops, size_t most_steps = SIZE_MAX);
  /// Returns exactly the first `count` steps, deterministic or not. `ops` must have that many.
  static Prefix of_length(const std::vector<Op>& ops, size_t count);

  std::vector<Op> steps;
  /// How many of the steps to store the result of. The others are final conversions, which are
  /// faster to run again.
  size_t worth_keeping = 0;
  /// Whether a step after the prefix crops audio.
  bool is_cropped_later = false;

 private:
  Prefix() = default;
};

/// Returns `ops` with each On replaced by its operators.
std::vector<Op> steps_of(const std::vector<Op>& ops);
/// Returns the first `count` steps of `ops`, each still inside its On.
std::vector<Op> first_steps(const std::vector<Op>& ops, size_t count);
/// Returns `ops` without their first `count` steps. The rest stay inside their On.
std::vector<Op> without_steps(const std::vector<Op>& ops, size_t count);

}  // namespace feedline
