#pragma once

#include "ops/sequence.h"

namespace feedline {

/// An operator with an argument that holds other operators, possibly inside lists and dicts.
class BranchingOperator : public Operator {
 public:
  Value spec() const override;
  const Operator& most_demanding() const final;
  std::span<const Op> children() const override { return in_branches_; }

 protected:
  BranchingOperator(const Args& args, std::span<const Op> steps, std::string_view argument)
      : Operator(args), steps_(steps.begin(), steps.end()), argument_(argument) {}

  /// Reads a part of the argument: one operator, or a list of them.
  std::vector<Op> read_steps(const Value& part) const;
  /// Like `read_steps`, for operators that must run wherever this one does. Throws ConfigError if
  /// one of them is an On.
  std::vector<Op> read_branch(const Value& part);
  /// Returns all operators that `read_branch` has read.
  const std::vector<Op>& in_branches() const { return in_branches_; }

  std::string describe_argument(const std::string& key, const Value& value) const override;

 private:
  Op read_step(const Value& step) const;
  Value with_specs(const Value& part) const;

  std::vector<Op> steps_;
  std::string_view argument_;
  std::vector<Op> in_branches_;
};

/// Appends `ops` to `steps`, and returns their indexes there, which is how `make_operator`'s
/// arguments refer to them.
Value add_step_references(const std::vector<Op>& ops, std::vector<Op>& steps);

}  // namespace feedline
