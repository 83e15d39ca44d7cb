#include "executors/remote/messages.h"

#include <array>

#include "plan/stored_field.h"

namespace feedline {
namespace {

constexpr std::array kKeyParts{&DrawKey::seed, &DrawKey::epoch, &DrawKey::position};
constexpr std::array kTimes{&WorkTimes::reading, &WorkTimes::steps};
constexpr std::array kCounts{&SampleCounts::cache_hits, &SampleCounts::cache_misses,
                             &SampleCounts::read_bytes, &SampleCounts::fallbacks};

void pack_item(const WorkItem& item, Packer& packer) {
  for (const auto part : kKeyParts) packer.add_number(static_cast<int64_t>(item.key.*part));
  packer.add_number(item.index);
  packer.add_number(item.may_be_cached ? 1 : 0);
}

WorkItem unpack_item(Unpacker& unpacker, int64_t source_size) {
  WorkItem item;
  for (const auto part : kKeyParts) item.key.*part = unpacker.number(0);
  item.index = unpacker.number(0, source_size - 1);
  item.may_be_cached = unpacker.number(0, 1) == 1;
  return item;
}

void pack_partial(const PartialSample& sample, Packer& packer) {
  packer.add_number(static_cast<int64_t>(sample.steps));
  pack_fields(sample.fields, packer);
}

PartialSample unpack_partial(Unpacker& unpacker) {
  const auto steps = static_cast<size_t>(unpacker.number(0));
  return {unpack_fields(unpacker), steps};
}

}  // namespace

Array pack_request(const std::vector<WorkItem>& items) {
  Packer packer;
  packer.add_number(std::ssize(items));
  for (const WorkItem& item : items) pack_item(item, packer);
  return packer.block();
}

std::vector<WorkItem> unpack_request(Array message, int64_t source_size) {
  Unpacker unpacker(std::move(message));
  std::vector<WorkItem> items(unpacker.count());
  for (WorkItem& item : items) item = unpack_item(unpacker, source_size);
  return items;
}

Array pack_tasks(const std::vector<const StepTask*>& tasks) {
  Packer packer;
  packer.add_number(std::ssize(tasks));
  for (const StepTask* task : tasks) {
    pack_item(task->item, packer);
    packer.add_number(static_cast<int64_t>(task->end));
    packer.add_number(task->is_for_cache ? 1 : 0);
    packer.add_number(task->sample ? 1 : 0);
    if (task->sample) pack_partial(*task->sample, packer);
  }
  return packer.block();
}

std::vector<StepTask> unpack_tasks(Array message) {
  Unpacker unpacker(std::move(message));
  std::vector<StepTask> tasks(unpacker.count());
  for (StepTask& task : tasks) {
    task.item = unpack_item(unpacker, INT64_MAX);
    task.end = unpacker.number(0);
    task.is_for_cache = unpacker.number(0, 1) == 1;
    if (unpacker.number(0, 1) == 1) task.sample = unpack_partial(unpacker);
  }
  return tasks;
}

Outcome compute_outcome(PartialSample sample, Backend& backend) {
  Outcome outcome{Outcome::Kind::kMade, std::move(sample)};
  for (auto& [name, field] : outcome.sample.fields) {
    if (field.field.kind == Kind::kImage && field.chain() &&
        field.chain()->layout() == Layout::kHWC && field.shape().size() == 3) {
      field.chain()->set_layout(Layout::kCHW);
      outcome.in_planes.push_back(name);
    }
    field.compute(backend);
  }
  return outcome;
}

Array pack_reply(const std::vector<Outcome>& outcomes) {
  Packer packer;
  packer.add_number(std::ssize(outcomes));
  for (const Outcome& outcome : outcomes) {
    packer.add_number(static_cast<int64_t>(outcome.kind));
    for (const auto time : kTimes) packer.add_number((outcome.times.*time).count());
    packer.add_text(outcome.reason);
    packer.add_text(outcome.cause);
    for (const auto count : kCounts) packer.add_number(outcome.counts.*count);
    pack_partial(outcome.sample, packer);
    packer.add_number(std::ssize(outcome.in_planes));
    for (const std::string& name : outcome.in_planes) packer.add_text(name);
  }
  return packer.block();
}

std::vector<Outcome> unpack_reply(Array message, Unpacker::Arrays arrays) {
  Unpacker unpacker(std::move(message), arrays);
  std::vector<Outcome> outcomes(unpacker.count());
  for (Outcome& outcome : outcomes) {
    outcome.kind = unpacker.choice(Outcome::Kind::kFailed);
    for (const auto time : kTimes) outcome.times.*time = Clock::duration(unpacker.number());
    outcome.reason = unpacker.text();
    outcome.cause = unpacker.text();
    for (const auto count : kCounts) outcome.counts.*count = unpacker.number(0);
    outcome.sample = unpack_partial(unpacker);
    for (int64_t left = unpacker.count(); left > 0; --left) {
      LazyField& field = outcome.sample.fields[unpacker.text()];
      field.pending.emplace<Chain>(field.field.array, Layout::kCHW).set_layout(Layout::kHWC);
      field.field.layout = Layout::kHWC;
    }
  }
  return outcomes;
}

}  // namespace feedline
