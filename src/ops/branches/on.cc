#include "ops/branches/on.h"

#include <fmt/ranges.h>

#include "core/fail.h"

namespace feedline {

On::On(const Args& args, std::span<const Op> steps)
    : BranchingOperator(args, steps, "ops"),
      place_(place_from_spec(args["place"])),
      ops_(read_steps(args["ops"])) {
  // The trainer runs any step that remote workers cannot.
  if (!place_ || place_->is_remote()) return;
  for (const Op& op : ops_) {
    const Operator& step = op.implementation();
    if (dynamic_cast<const On*>(&step) != nullptr) continue;
    if (step.scope() != Scope::kSample && !place_->is_gpu()) {
      fail<ConfigError>("On: {} cannot run {}: it works on whole batches; put it after On",
                        place_->name(), step.name());
    }
    const Operator& hardest = step.most_demanding();
    const std::string_view reason = place_->why_unsupported(hardest.requirement());
    if (reason.empty()) continue;
    fail<ConfigError>("On: {} cannot run {}: {}", place_->name(), hardest.name(), reason);
  }
}

void On::apply(LazySample& /*sample*/, Context& /*context*/) const {
  throw Error("On was applied outside a sequence");
}

Value On::spec() const {
  Dict spec = BranchingOperator::spec().as_dict();
  if (place_) std::ranges::find(spec, "place", &Dict::value_type::first)->second = place_->spec();
  return spec;
}

std::string On::describe_argument(const std::string& key, const Value& value) const {
  if (key != "place" || value.is_string()) return BranchingOperator::describe_argument(key, value);
  const Value spec = place_->spec();
  std::vector<std::string> settings;
  for (const auto& [name, setting] : spec.as_dict()) {
    if (name != "type") settings.push_back(fmt::format("{}={}", name, literal(setting)));
  }
  return fmt::format("{}({})", spec["type"].as_string(), fmt::join(settings, ", "));
}

namespace {

const Registration kRegistration({
    .name = "On",
    .doc =
        "Runs operators in worker processes, on a GPU, on DPUs or on Ray workers, with the same "
        "random draws as on the "
        "CPU. An operator that the place cannot run is an error at construction. A sample that the "
        "place cannot handle runs on the CPU instead, and is counted in the loader's `stats()`.",
    .oracle = "the same operators without `On`, exactly, except for audio on DPUs and [some "
              "spectra](../guides/cuda.md#what-runs-where) on a GPU.",
    .parameters = {{"place", "str | Processes | Pim | Ray", kRequired,
                    R"(Where to run: "cpu", ["cuda"](../guides/cuda.md), )"
                    "[`fl.Processes(...)`](../guides/python-steps.md#run-it-on-all-cores), "
                    "[`fl.Pim(...)`](../guides/pim.md), or [`fl.Ray(...)`](../guides/ray.md)."},
                   {"ops", "Sequence[Operator]", kRequired, "The operators, in order."}},
    .create = create<On>,
    .operators_in = "ops",
});

}  // namespace

Op Op::on(Value place, const std::vector<Op>& ops) {
  std::vector<Op> steps;
  const Value numbers = add_step_references(ops, steps);
  return Op(make_operator("On", {{"place", std::move(place)}, {"ops", numbers}}, steps));
}

}  // namespace feedline
