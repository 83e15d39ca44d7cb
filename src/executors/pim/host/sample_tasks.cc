#include "executors/pim/host/sample_tasks.h"

#include <algorithm>

#include "core/rows.h"
#include "executors/pim/host/lowering/anchors.h"
#include "executors/pim/host/lowering/audio.h"
#include "executors/pim/host/lowering/lower.h"
#include "plan/plan.h"

namespace feedline::pim {
namespace {

/// Returns whether the chain only crops and pads. The host does that, and decoding, in any case.
bool only_slices(const audio::Chain& chain) {
  return std::ranges::all_of(chain.steps(), [](const audio::Step& step) {
    return std::holds_alternative<audio::Slice>(step.primitive);
  });
}

// Each of the following adds the tasks for one field, and returns false if DPUs cannot do its work.

bool add_pixels(SampleTasks& work, const std::string& name, const Chain& chain,
                IndexStore* indexes) {
  if (chain.awaits_resampling()) return false;
  // DPUs take the steps that fuse into one pass. The steps after its conversion to float are left
  // to the CPU.
  const auto steps = std::span(chain.steps());
  const size_t taken = can_fuse(chain) ? make_plan(chain).fused_steps : steps.size();
  Chain head = chain.without_steps();
  for (const Step& step : steps.first(taken)) head.append(step.primitive);
  const Chain planar = head.planar();
  const Array planes(planar.type().dtype, planar.shape());
  const int channels = planar.type().channels;
  const int group = planar.has_separate_planes() ? kMaxFusedChannels : channels;
  const size_t earlier_tasks = work.tasks.size();
  for (int first = 0; first < channels; first += group) {
    const int count = std::min(group, channels - first);
    std::optional<Task> task = lower(count == channels ? planar : planar.planes(first, count),
                                     slice_rows(planes, first, count), indexes);
    if (!task) {
      work.tasks.resize(earlier_tasks);
      return false;
    }
    work.tasks.push_back(std::move(*task));
  }
  head.resume_from(planes);
  for (const Step& step : steps.subspan(taken)) head.append(step.primitive);
  work.deliveries.emplace_back([name, rest = std::move(head)](LazySample& sample) {
    sample[name].pending = rest;
    return !rest.has_work();
  });
  return true;
}

bool add_audio(SampleTasks& work, const std::string& name, const audio::Chain& chain) {
  if (only_slices(chain)) return true;
  const auto rest = std::make_shared<std::optional<audio::Chain>>();
  std::optional<Task> task = lower(chain, [rest](audio::Chain left) { *rest = std::move(left); });
  if (!task) return false;
  work.tasks.push_back(std::move(*task));
  work.deliveries.emplace_back([name, rest](LazySample& sample) {
    sample[name].pending = *rest ? PendingWork(**rest) : PendingWork();
    return rest->has_value() && only_slices(**rest);
  });
  return true;
}

bool add_match(SampleTasks& work, const std::shared_ptr<PendingMatch>& pending, int dpus) {
  if (pending->match.boxes.empty()) return true;  // There is nothing to compare.
  const auto matches = std::make_shared<std::vector<int32_t>>();
  std::optional<Task> task = lower(pending->match, dpus, [matches](std::span<const int32_t> found) {
    matches->assign(found.begin(), found.end());
  });
  if (!task) return false;
  work.tasks.push_back(std::move(*task));
  work.deliveries.emplace_back([pending, matches](LazySample& /*sample*/) {
    pending->finish(*matches);
    return true;
  });
  return true;
}

}  // namespace

SampleTasks lower_sample(LazySample& sample, IndexStore* indexes, int dpus) {
  SampleTasks work;
  std::vector<const PendingMatch*> seen;
  for (auto& [name, lazy] : sample) {
    // The field's chain reads the match's targets.
    if (lazy.match && lazy.is_pending()) lazy.match->finish();
    if (lazy.chain() && lazy.chain()->has_work()) {
      work.takes_all &= add_pixels(work, name, *lazy.chain(), indexes);
    }
    if (lazy.audio_chain() && lazy.audio_chain()->has_work()) {
      work.takes_all &= add_audio(work, name, *lazy.audio_chain());
    }
  }
  for (auto& [name, lazy] : sample) {
    if (!lazy.match || lazy.match->is_done() || std::ranges::count(seen, lazy.match.get()) > 0) {
      continue;
    }
    seen.push_back(lazy.match.get());
    work.takes_all &= add_match(work, lazy.match, dpus);
  }
  return work;
}

}  // namespace feedline::pim
