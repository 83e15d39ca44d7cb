#include "pipeline/applied_prefix.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/reference/reference.h"
#include "core/fail.h"
#include "ops/prefix.h"
#include "ops/step_identity.h"
#include "pipeline/source_identity.h"

namespace feedline {
namespace {

// Returns null for a source that has applied no step.
const PartialSource* as_partial_source(const Source* leaf) {
  const auto* partial = dynamic_cast<const PartialSource*>(leaf);
  return partial != nullptr && !partial->steps().empty() ? partial : nullptr;
}

// Works like `is_same_step`, but for any steps. The identity of a RandomApply that holds a Map is
// no spec.
bool is_same_later_step(const Value& identity, const Value& other) {
  try {
    return identity.to_json() == other.to_json() || is_same_step(identity, other);
  } catch (const ConfigError&) {
    return false;
  }
}

std::string describe(const List& steps) {
  std::vector<std::string> calls;
  for (const Value& step : steps) calls.push_back(describe_step(step));
  return fmt::format("[{}]", fmt::join(calls, ", "));
}

// Returns the result of a dry run, or failing that the first good sample.
std::optional<LazySample> any_sample(const PartialSource& source, Backend& backend) {
  constexpr DryRunHeaders kAnyFile{{.size = {6000, 8000}, .channels = 3}, {1, 16000, 160000}};
  constexpr int64_t kSamplesTried = 1024;
  try {
    return source.dry_run(kAnyFile, backend);
  } catch (const EndOfDryRun&) {  // NOLINT(bugprone-empty-catch): a real one will tell
  } catch (const DataError&) {    // NOLINT(bugprone-empty-catch): the assumed header does not suit
  }
  for (int64_t index = 0; index < std::min(source.size(), kSamplesTried); ++index) {
    try {
      return source.read_lazy(index, backend);
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): the loader reports it
    }
  }
  return std::nullopt;
}

}  // namespace

AppliedPrefix::AppliedPrefix(const Source& source) : source_(&source) {
  std::vector<const PartialSource*> leaves;
  std::ranges::transform(leaves_of(source), std::back_inserter(leaves), as_partial_source);
  const auto done_by = [](const PartialSource* leaf) {
    return leaf != nullptr ? leaf->steps() : List();
  };
  steps_ = done_by(leaves.front());
  for (const PartialSource* leaf : leaves) {
    if (std::ranges::equal(done_by(leaf), steps_, is_same_step)) continue;
    fail<ConfigError>(
        "Concat: one source is prepared with {} and another with {}; prepare them all alike",
        describe(steps_), describe(done_by(leaf)));
  }
  if (!steps_.empty()) parts_ = std::move(leaves);
  if (parts_.size() > 1) find_uneven_fields();
}

std::vector<std::string> AppliedPrefix::step_names() const {
  std::vector<std::string> names;
  for (const Value& step : steps_) names.push_back(step["op"].as_string());
  return names;
}

std::vector<Op> AppliedPrefix::remaining(const std::vector<Op>& ops) const {
  if (steps_.empty()) return ops;
  const List given = identities_of(steps_of(ops));
  if (std::ranges::mismatch(steps_, given, is_same_step).in1 == steps_.end()) {
    return without_steps(ops, steps_.size());
  }
  const auto expects_them = [&](const PartialSource* part) {
    return std::ranges::equal(part->later_steps(), given, is_same_later_step);
  };
  if (!may_repeat(steps_, given) || std::ranges::all_of(parts_, expects_them)) return ops;
  fail<ConfigError>(
      "Loader: the source is prepared with {}, but ops are {}, which would repeat some of that; "
      "start ops with exactly the prepared steps, or prepare the source again",
      describe(steps_), describe(given));
}

std::pair<const PartialSource*, int64_t> AppliedPrefix::locate(int64_t index) const {
  const auto [leaf, within] = locate_leaf(*source_, index);
  return {static_cast<const PartialSource*>(leaf), within};
}

PartialSample AppliedPrefix::read_stored(int64_t index) const {
  const auto [part, within] = locate(index);
  return part->read_stored(within);
}

LazySample AppliedPrefix::complete(PartialSample stored, int64_t index, Backend& backend) const {
  return with_uneven_listed(locate(index).first->complete(std::move(stored), backend));
}

LazySample AppliedPrefix::dry_run(const DryRunHeaders& assumed_headers, Backend& backend) const {
  return with_uneven_listed(parts_.front()->dry_run(assumed_headers, backend));
}

// As in Concat, a field is stacked only if it has one shape in all parts.
void AppliedPrefix::find_uneven_fields() {
  reference::ReferenceBackend unused;
  Named<std::optional<Shape>> shapes;
  for (const PartialSource* part : parts_) {
    for (const auto& [name, lazy] : any_sample(*part, unused).value_or(LazySample())) {
      const auto shape = lazy.is_stacked() ? std::optional(lazy.shape()) : std::nullopt;
      const std::optional<Shape>* known = shapes.find(name);
      if (known != nullptr && *known != shape) uneven_.push_back(name);
      shapes.set(name, shape);
    }
  }
}

LazySample AppliedPrefix::with_uneven_listed(LazySample sample) const {
  for (const std::string& name : uneven_) {
    LazyField* lazy = sample.find(name);
    if (lazy == nullptr) continue;
    lazy->fixed_size = false;
    lazy->field.ragged |= lazy->field.kind == Kind::kArray;
  }
  return sample;
}

}  // namespace feedline
