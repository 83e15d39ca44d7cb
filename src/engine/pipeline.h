#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/order.h"
#include "engine/statistics.h"
#include "feedline/source.h"
#include "ops/sequence.h"

namespace feedline {

/// A source and operators: a pure function from a sample's number and place to its draft.
class Pipeline {
 public:
  /// Rehearses the operators without data, and throws ConfigError if they cannot work.
  Pipeline(SourcePtr source, std::vector<Op> ops, int64_t seed);

  const Source& source() const { return *source_; }
  const std::vector<Op>& ops() const { return steps_.ops(); }
  int64_t seed() const { return seed_; }

  /// Applies the operators, with the draws of `place`. The images' chains are left to run.
  DraftSample draft(Sample sample, Cursor place, Backend& backend) const;
  /// Applies the operators that work on whole batches. `place` is the first sample's.
  void finish(Batch& batch, Cursor place, Backend& backend) const;

  /// The names in a batch, or null if they cannot be known without data.
  Value field_names() const;
  /// The operators, and what becomes of each field, a line each.
  std::string explain() const;

 private:
  DrawKey key_at(Cursor place) const;
  DraftSample apply(Sample sample, Cursor place, Backend& backend,
                    const ImageHeader* rehearsal) const;
  /// Nothing if the source or a step cannot be foreseen.
  std::optional<DraftSample> rehearse(const ImageHeader& header) const;
  void check();

  SourcePtr source_;
  Sequence steps_;
  int64_t seed_;
  std::optional<DraftSample> foreseen_;
};

}  // namespace feedline
