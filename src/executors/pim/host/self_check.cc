#include "executors/pim/host/self_check.h"

#include <algorithm>

#include "backends/reference/known_chains.h"
#include "core/fail.h"
#include "executors/pim/engine_state.h"
#include "executors/pim/host/lowering/anchors.h"
#include "executors/pim/host/lowering/audio.h"
#include "executors/pim/host/lowering/lower.h"
#include "plan/plan.h"

namespace feedline::pim {
namespace {

constexpr float kSpectrumTolerance = 2e-3F;

/// Runs the tasks, and throws unless all succeed and `agrees` then returns true.
void expect(Runtime& runtime, std::vector<std::optional<Task>> lowered, const std::string& what,
            const std::function<bool()>& agrees) {
  std::vector<Task> tasks;
  for (std::optional<Task>& task : lowered) {
    if (!task) fail<Error>("Pim: the known batch cannot be lowered: {}", what);
    tasks.push_back(std::move(*task));
  }
  const std::vector<Outcome> outcomes = runtime.run(tasks);
  const auto failed = std::ranges::find(outcomes, false, &Outcome::done);
  if (failed == outcomes.end() && agrees()) return;
  fail<DeviceError>("Pim: these DPUs failed a known batch, and will not be used: {} {}", what,
                    failed == outcomes.end() ? "differs from the CPU's result" : failed->reason);
}

/// Runs `copies` tasks of the chain. Equal tasks with no resident input go to different DPUs.
void check_image(Runtime& runtime, const Chain& chain, int64_t copies) {
  const Array expected(chain.type().dtype, chain.shape());
  make_reference_backend()->run(chain, expected);
  std::vector<Array> results;
  std::vector<std::optional<Task>> tasks;
  while (std::ssize(results) < copies) {
    const Array& result = results.emplace_back(expected.dtype(), expected.shape());
    std::optional<Task>& task = tasks.emplace_back(lower(chain, result, nullptr));
    if (task && copies > 1) task->resident_key.reset();
  }
  expect(runtime, std::move(tasks), describe_plan(chain), [&] {
    return std::ranges::all_of(results, [&](const Array& result) {
      return std::ranges::equal(result.bytes(), expected.bytes());
    });
  });
}

void check_anchors(Runtime& runtime) {
  std::vector<Edges> anchors(100);
  for (float left = 0; Edges& anchor : anchors) {
    anchor = {left, 0, left + 20, 20};
    left += 1;
  }
  const AnchorMatch match{
      std::make_shared<AnchorSet>(anchors), 0.5, {{10, 1, 31, 19}, {80, 0, 110, 9}}};
  std::vector<int32_t> found;
  const auto keep = [&](std::span<const int32_t> all) { found.assign(all.begin(), all.end()); };
  expect(runtime, {lower(match, 1, keep)}, "anchor matching",
         [&] { return found == match_anchors(match); });
}

void check_audio(Runtime& runtime) {
  const audio::Chain chain = reference::known_spectrum();
  const Array actual(DType::kFloat32, chain.shape());
  const auto finish = [&](const audio::Chain& rest) {
    make_reference_backend()->run(rest, actual);
  };
  expect(runtime, {lower(chain, finish)}, chain.describe(),
         [&] { return reference::is_known_spectrum(actual, kSpectrumTolerance); });
}

}  // namespace

void check_against_the_cpu(Runtime& runtime) {
  const std::vector<Chain> chains = reference::known_chains();
  check_image(runtime, chains.front(), runtime.statistics().dpus);
  for (const Chain& chain : chains) check_image(runtime, chain, 1);
  check_anchors(runtime);
  check_audio(runtime);
  // This checks that the first chain's file stayed intact in MRAM while all other programs ran.
  check_image(runtime, chains.front(), 1);
}

}  // namespace feedline::pim
