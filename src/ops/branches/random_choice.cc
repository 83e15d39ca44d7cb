#include <algorithm>

#include "core/distributions.h"
#include "core/fail.h"
#include "ops/branches/branching.h"

namespace feedline {
namespace {

/// Draws one of its branches: for each sample, or for each batch if they work on batches.
class Alternatives : public BranchingOperator {
 public:
  bool works_on_batches() const override { return on_batches_.value_or(false); }

  void apply(DraftSample& sample, Context& context) const override {
    if (works_on_batches()) {
      for (const Sequence& branch : branches_) branch.apply(sample, context);
      return;
    }
    Named<bool> fixed;
    for (const auto& [name, draft] : sample) {
      if (draft.has_pixels()) fixed.set(name, leaves_size_fixed(name, draft.fixed_size));
    }
    if (context.rehearsal != nullptr) {
      rehearse(sample, context);
    } else {
      branches_[draw_weighted(context.random, weights_)].apply(sample, context);
    }
    for (const auto& [name, is_fixed] : fixed) {
      if (Draft* draft = sample.find(name)) draft->fixed_size = is_fixed;
    }
  }

  void apply_to_batch(Batch& batch, Context& context) const override {
    if (!works_on_batches()) return;
    branches_[draw_weighted(context.random, weights_)].apply_to_batch(batch, context);
  }

  bool leaves_size_fixed(std::string_view field, bool before) const override {
    return std::ranges::all_of(
        branches_, [&](const Sequence& branch) { return branch.leaves_size_fixed(field, before); });
  }

 protected:
  using BranchingOperator::BranchingOperator;

  void add(std::vector<Op> ops, double weight) {
    for (const Op& op : ops) {
      const bool on_batches = op.implementation().works_on_batches();
      if (on_batches_.value_or(on_batches) != on_batches) {
        fail<ConfigError>(
            "{}: some of its steps work on samples and some on batches; give each kind "
            "its own",
            name());
      }
      on_batches_ = on_batches;
    }
    branches_.emplace_back(std::move(ops), branches_.size());
    weights_.push_back(weight);
  }

 private:
  // Every branch is tried, so that a mistake in a rare one shows at once.
  void rehearse(DraftSample& sample, const Context& context) const {
    for (const Sequence& branch : std::span(branches_).subspan(1)) {
      DraftSample copy = sample;
      branch.apply(copy, context);
    }
    branches_.front().apply(sample, context);
  }

  std::vector<Sequence> branches_;
  std::vector<double> weights_;
  std::optional<bool> on_batches_;
};

class RandomApply final : public Alternatives {
 public:
  RandomApply(const Args& args, std::span<const Op> steps) : Alternatives(args, steps) {
    const double p = args.number("p", 0, 1);
    std::vector<Op> ops = read_branch(args["transforms"]);
    if (ops.empty()) args.reject("transforms", "at least one operator");
    add(std::move(ops), p);
    add({}, 1 - p);
  }
};

class RandomChoice final : public Alternatives {
 public:
  RandomChoice(const Args& args, std::span<const Op> steps) : Alternatives(args, steps) {
    if (!args["transforms"].is_list() || args.list("transforms").empty()) {
      throw ConfigError("RandomChoice: transforms must be a list of operators to choose from");
    }
    const List& choices = args.list("transforms");
    const std::vector<double> weights =
        args.has("p") ? args.numbers("p") : std::vector<double>(choices.size(), 1);
    if (weights.size() != choices.size() || std::ranges::min(weights) < 0 ||
        std::ranges::max(weights) == 0 || std::ranges::max(weights) > 1e300) {
      args.reject("p", fmt::format("{} weights, none negative and not all 0", choices.size()));
    }
    for (size_t i = 0; i < choices.size(); ++i) add(read_branch(choices[i]), weights[i]);
  }
};

const Registration kApply({
    .name = "RandomApply",
    .doc = "Applies all of its operators, or none. If they work on batches, it draws once a batch.",
    .oracle = "torchvision's distribution.",
    .parameters = {{"transforms", "Sequence[Operator]", kRequired, "The operators, in order."},
                   {"p", "float", 0.5, "The probability that they are applied."}},
    .create = create<RandomApply>,
    .holds_operators = true,
});

const Registration kChoice({
    .name = "RandomChoice",
    .doc = "Applies one of its operators. If they work on batches, it draws once a batch.",
    .oracle = "torchvision's distribution.",
    .parameters = {{"transforms", "Sequence[Operator | Sequence[Operator]]", kRequired,
                    "The choices. A list is one choice, and an empty one does nothing."},
                   {"p", "Sequence[float] | None", Value(),
                    "Their weights. By default all equal."}},
    .create = create<RandomChoice>,
    .holds_operators = true,
});

}  // namespace

Op Op::random_apply(const std::vector<Op>& transforms, double p) {
  std::vector<Op> steps;
  const Value numbers = refer_to(transforms, steps);
  return Op(make_operator("RandomApply", {{"transforms", numbers}, {"p", p}}, steps));
}

Op Op::random_choice(const std::vector<std::vector<Op>>& transforms, const std::vector<double>& p) {
  std::vector<Op> steps;
  List choices;
  for (const std::vector<Op>& ops : transforms) choices.push_back(refer_to(ops, steps));
  const Value weights = p.empty() ? Value() : to_list(p);
  return Op(make_operator("RandomChoice", {{"transforms", choices}, {"p", weights}}, steps));
}

}  // namespace feedline
