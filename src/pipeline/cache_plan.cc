#include "pipeline/cache_plan.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "core/packing.h"
#include "ops/map.h"
#include "ops/prefix.h"
#include "ops/step_identity.h"
#include "order/state.h"
#include "pipeline/source_identity.h"

namespace feedline {
namespace {

// python/feedline/diagnosis/trial_loaders.py gives its caches names that start with this.
constexpr std::string_view kTimingPrefix = "feedline-profile-";

const std::string& name_of(const Op& step) { return step.implementation().name(); }

// Returns the number of steps that `after` selects, including any that are prepared.
size_t count_steps(const Value& after, const Pipeline& pipeline) {
  const std::vector<Op> steps = steps_of(pipeline.ops());
  const size_t prepared = steps.size() - steps_of(pipeline.steps().ops()).size();
  const size_t most = prepared + Prefix(pipeline.steps().ops()).steps.size();
  if (after.is_null()) return 0;
  if (after.is_string() && after.as_string() == "auto") return most;
  size_t count = 0;
  if (after.is_int()) {
    count = after.as_int();
  } else {
    // Take the last step of that name that can be cached, or failing that the first of that name.
    for (size_t step = 0; step < steps.size() && (count == 0 || step < most); ++step) {
      if (name_of(steps[step]) == after.as_string()) count = step + 1;
    }
  }
  if (count > steps.size() || (count == 0 && after.is_string())) {
    std::vector<std::string> names;
    std::ranges::transform(steps, std::back_inserter(names), name_of);
    fail<ConfigError>("Cache: after must be one of the loader's {} steps, [{}], got {}",
                      steps.size(), fmt::join(names, ", "), brief(after));
  }
  if (count > most && is_deterministic_if_pure(steps[most])) {
    fail<ConfigError>("Cache: it cannot keep samples after that step, since {}",
                      why_impure({&steps[most], 1}));
  }
  if (count > most) {
    fail<ConfigError>(
        "Cache: the result of {} differs between epochs or batches, so it cannot be kept; {}",
        name_of(steps[most]),
        most == 0 ? "leave out after="
                  : fmt::format("give after=\"{}\", or an earlier step", name_of(steps[most - 1])));
  }
  return count;
}

// The CPU fills the cache, and a device's floats may differ from its own.
void refuse_inexact_places(const Pipeline& pipeline, const std::vector<Op>& steps) {
  for (const Sequence::Segment& segment : pipeline.steps().segments()) {
    if (segment.place && segment.place->is_cpu()) continue;
    for (size_t step = segment.begin; segment.place && step < std::min(segment.end, steps.size());
         ++step) {
      const Requirement requirement = steps[step].implementation().most_demanding().requirement();
      if (requirement != Requirement::kFilters && requirement != Requirement::kFloats) continue;
      fail<ConfigError>("Cache: it cannot keep what {} makes on {}; move that step out of On",
                        name_of(steps[step]), segment.place->name());
    }
  }
}

std::string in_units(int64_t bytes) {
  const auto count = static_cast<double>(bytes);
  return count < 1e9 ? fmt::format("{:.4g} MB", count / 1e6)
                     : fmt::format("{:.4g} GB", count / 1e9);
}

}  // namespace

CachePlan::CachePlan(const Cache& cache, const Pipeline& pipeline)
    : memory(cache.memory),
      disk(cache.disk),
      is_named(!cache.name.empty()),
      is_for_timing(cache.name.starts_with(kTimingPrefix)) {
  const size_t given = count_steps(cache.after, pipeline);
  const size_t prepared = steps_of(pipeline.ops()).size() - steps_of(pipeline.steps().ops()).size();
  const Prefix prefix(pipeline.steps().ops(), given - std::min(given, prepared));
  steps = prefix.steps;
  steps.erase(steps.begin() + static_cast<ptrdiff_t>(prefix.worth_keeping), steps.end());
  is_cropped_later = prefix.is_cropped_later && !steps.empty();
  refuse_inexact_places(pipeline, steps);

  const Source& source = pipeline.source();
  const std::vector<const Source*> leaves = leaves_of(source);
  if (!is_for_timing) {
    if (std::ranges::none_of(leaves,
                             [](const Source* leaf) { return why_impure(*leaf).empty(); })) {
      fail<ConfigError>("Cache: it can keep nothing, since {}", why_impure(source));
    }
    why_private = why_unversioned(source, UserDataset::Visibility::kStamps);
    if (why_private.empty()) why_private = why_unversioned(steps);
    if (is_named && !why_private.empty()) {
      fail<ConfigError>("Cache: it cannot be shared as {}, since {}", brief(cache.name),
                        why_private);
    }
  }
  const auto lacks_stamps = [](const Source* leaf) {
    return leaf->is_pure() && !has_stamps(*leaf);
  };
  if (why_private.empty() && !is_named && std::ranges::any_of(leaves, lacks_stamps)) {
    why_private =
        "a change to the source would go unnoticed; give the cache a name=, and change that "
        "whenever the samples change";
  }
  if (!why_private.empty()) return;
  const Value kept = List{kStreamVersion, kPackingVersion, identities_of(steps), is_cropped_later};
  key = hash(kept.to_json(), hash(cache.name));
}

PartialSample CachePlan::apply(const Pipeline& pipeline, PartialSample raw, int64_t index,
                               Backend& backend, const StepOptions& options) const {
  if (steps.empty()) return raw;
  SampleRunner sample = pipeline.start({mutable_copy(raw.fields), raw.steps}, index, {}, backend);
  sample.expect_lossy_seek(is_cropped_later && has_lossy_clip(raw.fields));
  sample.run_to(steps.size(), backend, options);
  if (!sample.can_compute_early()) return raw;
  try {
    sample.compute(backend);
  } catch (const DataError&) {
    return raw;  // A later crop may need only an undamaged part of the file.
  }
  return pipeline.take(std::move(sample));
}

std::string CachePlan::describe() const {
  return fmt::format("cache: {}, in {} of memory and {} of disk, for {}\n",
                     steps.empty() ? "samples as read" : "samples after " + name_of(steps.back()),
                     in_units(memory), in_units(disk),
                     key ? "all of your jobs here" : "this loader alone, since " + why_private);
}

std::optional<std::string> CachePlan::warning(World world) const {
  if (key || (disk == 0 && world.size == 1)) return std::nullopt;
  return "Cache: it serves this loader alone and ends with it, since " + why_private;
}

}  // namespace feedline
