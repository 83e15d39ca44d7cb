#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ops/operator.h"

// The first steps of a pipeline, whose result is the same in every epoch and so can be kept.
// Steps are counted with the operators of each On in its place.

namespace feedline {

/// A sample that has been through some steps.
struct PartialSample {
  LazySample fields = {};
  size_t steps = 0;
};

struct Prefix {
  /// The longest that `ops` start with, up to `most_steps`.
  explicit Prefix(const std::vector<Op>& ops, size_t most_steps = SIZE_MAX);
  /// Exactly the first `count` steps, deterministic or not. `ops` must have that many.
  static Prefix of_length(const std::vector<Op>& ops, size_t count);

  std::vector<Op> steps;
  /// How many are worth keeping. The others are conversions, which are quicker to do again.
  size_t worth_keeping = 0;
  /// Whether a step after them crops audio.
  bool is_cropped_later = false;

 private:
  Prefix() = default;
};

/// `ops`, with the operators of each On in its place.
std::vector<Op> steps_of(const std::vector<Op>& ops);
/// `ops` without their first `count` steps. The rest stay where On placed them.
std::vector<Op> without_steps(const std::vector<Op>& ops, size_t count);
/// The others.
std::vector<Op> first_steps(const std::vector<Op>& ops, size_t count);

/// A step that may be prepared although it holds others, which may have no spec.
class StepHolder {
 public:
  virtual ~StepHolder() = default;
  /// Its spec, but with a list of `identity_of` for each group of steps that it holds.
  virtual Value identity() const = 0;
};

/// What tells a step from others: its spec, in which a Map is `{"op": "Map", "fn": ...}`.
Value identity_of(const Op& step);
List identities_of(const std::vector<Op>& steps);
bool holds_function(const Value& identity);
/// Whether it holds a Map without a version. Sets from before Maps had versions store such steps.
bool holds_unversioned_function(const Value& identity);
/// Even if another release wrote one, with fewer defaults. Throws ConfigError if they have one
/// name, and either is not the identity of a step that can be prepared.
bool is_same_step(const Value& identity, const Value& other);
/// Whether one of `steps` could be one of `done` again, with the same or other arguments.
bool may_repeat(const List& done, const List& steps);
/// For a message: the step, without the arguments that have their defaults.
std::string describe_step(const Value& identity);

/// A copy whose numbers are its own, since steps may change those in place.
LazySample mutable_copy(LazySample sample);

/// Whether a JPEG's scale is yet to be chosen, so that to compute it now could change the result.
bool awaits_resampling(const LazySample& sample);
/// A crop makes the decoder of such a file seek, and its values then differ a little from those of
/// the whole.
bool is_lossy_clip(const Field& field);
bool has_lossy_clip(const LazySample& sample);
bool has_pending_audio(const LazySample& sample);

}  // namespace feedline
