#include <algorithm>

#include "core/distributions.h"
#include "core/fail.h"
#include "ops/audio/audio_operator.h"
#include "ops/branches/branching.h"
#include "ops/detection/points.h"

namespace feedline {
namespace {

// What a batch needs all of a field's values to have in common.
std::string describe_form(LazyField& lazy, bool with_pixels) {
  if (!lazy.has_numbers()) return "not decoded";
  if (lazy.field.kind == Kind::kBoxes) {
    return fmt::format("{} {}", name_of(lazy.box_format),
                       lazy.boxes_in_pixels ? "pixels" : "shares");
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
    std::optional<LazySample> common = foresee(sample, context);
    if (context.shapes_only) {
      if (!common) throw EndOfDryRun();
      sample = std::move(*common);
      return;
    }
    branches_[draw_weighted(context.random, weights_)].apply(sample, context);
    if (!common) return;
    for (const auto& [name, form] : *common) {
      LazyField* lazy = sample.find(name);
      if (lazy == nullptr) continue;
      if (form.audio_chain()) ensure_audio_chain(name, *lazy, false);
      lazy->signal.fixed_rate = form.signal.fixed_rate;
      lazy->fixed_size = form.fixed_size;
      lazy->fixed_channels = form.fixed_channels;
      lazy->field.ragged = form.field.ragged;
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
  // Runs every branch dry, so that no draw decides whether the sample is bad, or how it is batched.
  std::optional<LazySample> foresee(const LazySample& sample, Context context) const {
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
        // Where the other choice left it alone, it becomes float32 all the same.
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
      if (describe_form(a, changed) != describe_form(b, changed))
        refuse(describe_form(a, changed), describe_form(b, changed));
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
    .doc = "Applies all of its operators, or none. If they work on batches, it draws once a batch.",
    .oracle = "torchvision's distribution.",
    .parameters = {{"transforms", "Sequence[Operator]", kRequired, "The operators, in order."},
                   {"p", "float", 0.5, "The probability that they are applied."}},
    .create = create<RandomApply>,
    .operators_in = "transforms",
});

const Registration kChoice({
    .name = "RandomChoice",
    .doc = "Applies one of its operators. If they work on batches, it draws once a batch. The "
           "choices must give the same fields, types and channels. If they give different sizes, "
           "batches are lists.",
    .oracle = "torchvision's distribution.",
    .parameters = {{"transforms", "Sequence[Operator | Sequence[Operator]]", kRequired,
                    "The choices. A list is one choice, and an empty one does nothing."},
                   {"p", "Sequence[float] | None", Value(),
                    "Their weights. By default all equal."}},
    .create = create<RandomChoice>,
    .operators_in = "transforms",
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
