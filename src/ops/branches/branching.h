#pragma once

#include "ops/sequence.h"

namespace feedline {

/// An operator whose first argument holds others, in lists and dicts.
class BranchingOperator : public Operator {
 public:
  Value spec() const final;

 protected:
  BranchingOperator(const Args& args, std::span<const Op> steps)
      : Operator(args), steps_(steps.begin(), steps.end()) {}

  /// Reads a part of the first argument: one operator, or a list of them.
  std::vector<Op> read_branch(const Value& part) const;

 private:
  std::string describe_argument(const std::string& key, const Value& value) const final;

  const std::string& first_key() const { return arguments().values().as_dict().front().first; }
  Op read_step(const Value& step) const;
  Value with_specs(const Value& part) const;

  std::vector<Op> steps_;
};

/// Adds `ops` to `steps`, and returns what stands for them in an argument.
Value refer_to(const std::vector<Op>& ops, std::vector<Op>& steps);

}  // namespace feedline
