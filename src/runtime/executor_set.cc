#include "runtime/executor_set.h"

#include <algorithm>
#include <map>

#include "ops/map.h"
#include "ops/prefix.h"

namespace feedline {
namespace {

std::map<std::string_view, ExecutorType>& executor_types() {
  static std::map<std::string_view, ExecutorType> types;
  return types;
}

}  // namespace

ExecutorRegistration::ExecutorRegistration(const ExecutorType& type) {
  executor_types().emplace(type.name, type);
  if (type.read_place != nullptr) register_place(type.name, type.read_place);
}

void Executor::enter(LazySample& sample, Backend& cpu) {
  for (auto& [name, field] : sample) field.compute_so_far(cpu);
}

ExecutorSet::ExecutorSet(const Pipeline& pipeline, const Settings& settings, bool is_forked,
                         std::shared_ptr<Executor> last)
    : first_(std::move(last)) {
  std::map<std::string, std::shared_ptr<Executor>> opened;
  std::multimap<ChainOrder, std::shared_ptr<Executor>> chain;
  const auto open = [&](const ExecutorType& type, const Place* place) {
    const bool is_single = type.is_requested != nullptr || type.may_read != nullptr;
    const std::string key = is_single ? std::string(type.name) : literal(place->spec());
    const auto [entry, is_new] = opened.try_emplace(key);
    if (is_new) entry->second = type.open({pipeline, settings, place, is_forked});
    if (is_new && entry->second) chain.emplace(type.order, entry->second);
    return entry->second.get();
  };

  for (const Sequence::Segment& segment : pipeline.steps().segments()) {
    const Place* place = segment.place.get();
    Executor* executor = place ? open(executor_types().at(place->type()), place) : nullptr;
    const bool is_elsewhere = executor != nullptr;
    segments_.push_back({.segment = segment,
                         .executor = executor,
                         .where = std::string(is_elsewhere ? place->name() : "the CPU"),
                         .enters = is_elsewhere,
                         .offloads = is_elsewhere});
  }
  for (const auto& [name, type] : executor_types()) {
    if (type.is_requested && type.is_requested(settings)) open(type, nullptr);
    if (type.may_read && type.may_read(pipeline.source())) open(type, nullptr);
  }
  if (const std::optional<RemoteSplit>& split = pipeline.split();
      split && !pipeline.is_remote_worker()) {
    open(executor_types().at(split->place->type()), split->place.get());
  }

  for (const auto& [order, executor] : chain) executors_.push_back(executor);
  for (auto executor = executors_.rbegin(); executor != executors_.rend(); ++executor) {
    (*executor)->next_ = std::exchange(first_, *executor);
    first_->plan(segments_);
  }
  step_executor_ = find<StepExecutor>().get();

  const std::vector<Op> steps = steps_of(pipeline.steps().ops());
  for (const SegmentPlan& plan : segments_) {
    if (plan.executor != nullptr && plan.executor == step_executor_) continue;
    for (size_t step = plan.segment.begin; step < plan.segment.end; ++step) {
      if (has_map(std::span(steps).subspan(step, 1)))
        first_local_map_ = std::min(first_local_map_, step);
    }
  }
}

bool ExecutorSet::applies_any_of_first(size_t count) const {
  return step_executor_ != nullptr && step_executor_->applies_steps() &&
         std::ranges::any_of(segments_, [&](const SegmentPlan& plan) {
           return plan.executor == step_executor_ && plan.segment.begin < count;
         });
}

size_t ExecutorSet::leading_steps() const {
  return applies_any_of_first(1) ? segments_.front().segment.end : 0;
}

Lookahead ExecutorSet::lookahead() const {
  Lookahead total;
  for (const auto& executor : executors_) {
    total.samples += executor->lookahead().samples;
    total.batches += executor->lookahead().batches;
  }
  return total;
}

void ExecutorSet::on_idle(std::optional<int64_t> oldest) const {
  if (std::ranges::any_of(executors_, &Executor::feed_idle_worker) || !oldest) return;
  for (const auto& executor : executors_) executor->flush(*oldest);
}

}  // namespace feedline
