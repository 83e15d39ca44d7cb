#include <algorithm>

#include "core/distributions.h"
#include "core/fail.h"
#include "ops/audio/audio_operator.h"
#include "ops/branches/branching.h"
#include "ops/detection/points.h"

namespace feedline {
namespace {

// Describes what must be the same in all branches for a field to be batched. The text is both
// compared and shown in errors.
std::string describe_type(LazyField& lazy, bool with_pixels) {
  if (!lazy.has_numbers()) return "not decoded";
  if (lazy.field.kind == Kind::kBoxes) {
    return fmt::format("{} {}", name_of(lazy.box_format),
                       lazy.boxes_in_pixels ? "pixels" : "normalized");
  }
  if (lazy.field.kind == Kind::kAudio) {
    return fmt::format(
        "{} audio with {} axes", dtype_name(lazy.dtype()),
        lazy.audio_chain() ? size_t(lazy.audio_chain()->extents().axes) : lazy.shape().size());
  }
  if (!with_pixels || !lazy.has_pixels()) return lazy.has_pixels() ? "an image" : "an array";
  const Chain& chain = lazy.ensure_chain();
  return fmt::format("{} {}", chain.layout() == Layout::kCHW ? "CHW" : "HWC",
                     dtype_name(chain.type().dtype));
}

/// Draws one of its branches: for each sample, or for each batch if they work on batches.
class Alternatives : public BranchingOperator {
 public:
  Scope scope() const override { return scope_.value_or(Scope::kSample); }

  void apply(LazySample& sample, Context& context) const override {
    if (scope() == Scope::kBatch) {
      for (const Sequence& branch : branches_) branch.apply(sample, context);
      return;
    }
    std::optional<LazySample> common = try_all_branches(sample, context);
    if (context.shapes_only) {
      if (!common) throw EndOfDryRun();
      sample = std::move(*common);
      return;
    }
    branches_[draw_weighted(context.random, weights_)].apply(sample, context);
    if (!common) return;
    for (const auto& [name, merged] : *common) {
      LazyField* lazy = sample.find(name);
      if (lazy == nullptr) continue;
      if (merged.audio_chain()) ensure_audio_chain(name, *lazy, false);
      lazy->signal.fixed_rate = merged.signal.fixed_rate;
      lazy->fixed_size = merged.fixed_size;
      lazy->fixed_channels = merged.fixed_channels;
      lazy->field.ragged = merged.field.ragged;
    }
  }

  void apply_to_batch(Batch& batch, Context& context) const override {
    if (scope() != Scope::kBatch) return;
    branches_[draw_weighted(context.random, weights_)].apply_to_batch(batch, context);
  }

  bool crops_audio() const override {
    return std::ranges::any_of(in_branches(), &Operator::crops_audio, &Op::implementation);
  }

 protected:
  Alternatives(const Args& args, std::span<const Op> steps)
      : BranchingOperator(args, steps, "transforms") {}

  void add(std::vector<Op> ops, double weight) {
    for (const Op& op : ops) {
      const Operator& step = op.implementation();
      if (step.scope() == Scope::kStacking) {
        fail<ConfigError>("{}: {} cannot be left to chance; take it out", name(), step.name());
      }
      if (scope_.value_or(step.scope()) != step.scope()) {
        fail<ConfigError>(
            "{}: some of its steps work on samples and some on batches; give each kind its own",
            name());
      }
      scope_ = step.scope();
    }
    branches_.emplace_back(std::move(ops), branches_.size());
    weights_.push_back(weight);
  }

 private:
  // Runs every branch for shapes only, and returns what their results have in common. So a random
  // draw never decides whether a sample is bad, or how it is batched. Returns nothing if no branch
  // can be followed without data.
  std::optional<LazySample> try_all_branches(const LazySample& sample, Context context) const {
    context.shapes_only = true;
    std::optional<LazySample> common;
    for (const Sequence& branch : branches_) {
      LazySample result = sample;
      try {
        branch.apply(result, context);
      } catch (const EndOfDryRun&) {
        if (context.assumed_headers != nullptr) throw;
        continue;
      }
      if (common) {
        reconcile(*common, result);
      } else {
        common = std::move(result);
      }
    }
    return common;
  }

  void reconcile(LazySample& common, LazySample& other) const {
    const auto in_other = [&](const auto& entry) { return other.find(entry.first) != nullptr; };
    if (common.size() != other.size() || !std::ranges::all_of(common, in_other)) {
      fail<ConfigError>("{}: the fields would be {} or else {}, by chance; they must be the same",
                        name(), common.names(), other.names());
    }
    for (auto& entry : common) {
      const std::string& key = entry.first;
      LazyField& a = entry.second;
      LazyField& b = other[key];
      const auto refuse = [&](const auto& first, const auto& second) {
        fail<ConfigError>("{}: \"{}\" would be {} or else {}, by chance; make its choices agree",
                          name(), key, first, second);
      };
      if (a.audio_chain() || b.audio_chain()) {
        // Audio becomes float32 even in a branch that leaves it alone, so that the types agree.
        for (LazyField* lazy : {&a, &b}) {
          if (lazy->has_numbers() && !lazy->has_pixels()) ensure_audio_chain(key, *lazy, true);
        }
      }
      if (a.audio_chain() && b.audio_chain()) {
        const int rate = a.signal.sample_rate;
        if (rate != b.signal.sample_rate && std::min(rate, b.signal.sample_rate) != 0) {
          refuse(fmt::format("at {} Hz", rate), b.signal.sample_rate);
        }
        a.signal.fixed_rate &= b.signal.fixed_rate;
        a.fixed_size &= a.audio_chain()->extents().length == b.audio_chain()->extents().length;
        a.fixed_channels &= a.audio_chain()->extents().rows == b.audio_chain()->extents().rows;
      }
      const bool changed = a.chain() || b.chain();
      if (describe_type(a, changed) != describe_type(b, changed))
        refuse(describe_type(a, changed), describe_type(b, changed));
      a.field.ragged |= b.field.ragged;
      a.fixed_size &= b.fixed_size;
      a.fixed_channels &= b.fixed_channels;
      if (!changed) continue;
      const ImageType first = a.ensure_chain().type();
      const ImageType second = b.ensure_chain().type();
      a.fixed_size &= first.size == second.size;
      if (a.fixed_channels && first.channels != second.channels) {
        refuse(fmt::format("in {} channels", first.channels), second.channels);
      }
    }
  }

  std::vector<Sequence> branches_;
  std::vector<double> weights_;
  std::optional<Scope> scope_;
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
    .doc = "Applies all of its operators with probability `p`, and otherwise none. If they work on "
           "batches, as `MixUp` does, it draws once for each batch.",
    .oracle = "torchvision's distribution.",
    .parameters = {{"transforms", "Sequence[Operator]", kRequired, "The operators, in order."},
                   {"p", "float", 0.5, "The probability that they are applied."}},
    .create = create<RandomApply>,
    .operators_in = "transforms",
});

const Registration kChoice({
    .name = "RandomChoice",
    .doc =
        "Applies one of its operators, chosen at random. If they work on batches, as `MixUp` does, "
        "it draws once for each batch. All choices must give the same fields, types and numbers of "
        "channels. If they give different sizes, a batch holds a list instead of one array.",
    .oracle = "torchvision's distribution.",
    .parameters =
        {{"transforms", "Sequence[Operator | Sequence[Operator]]", kRequired,
          "The choices. A nested list of operators is one choice, and an empty list does nothing."},
         {"p", "Sequence[float] | None", Value(),
          "The weight of each choice. By default, all are equally likely."}},
    .create = create<RandomChoice>,
    .operators_in = "transforms",
});

}  // namespace

Op Op::random_apply(const std::vector<Op>& transforms, double p) {
  std::vector<Op> steps;
  const Value numbers = add_step_references(transforms, steps);
  return Op(make_operator("RandomApply", {{"transforms", numbers}, {"p", p}}, steps));
}

Op Op::random_choice(const std::vector<std::vector<Op>>& transforms, const std::vector<double>& p) {
  std::vector<Op> steps;
  List choices;
  for (const std::vector<Op>& ops : transforms) choices.push_back(add_step_references(ops, steps));
  const Value weights = p.empty() ? Value() : to_list(p);
  return Op(make_operator("RandomChoice", {{"transforms", choices}, {"p", weights}}, steps));
}

}  // namespace feedline
