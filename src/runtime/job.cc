#include "runtime/job.h"

#include <algorithm>

#include "core/threads/serial_section.h"
#include "runtime/fork_gate.h"

namespace feedline {
namespace {

// A chunk of slots should take about this long.
constexpr std::chrono::microseconds kSlotChunkTime(100);
constexpr int64_t kLargestSlotChunk = 32;
// A job is spread over at least this many chunks, so that a small batch keeps its parallelism.
constexpr int64_t kFewestSlotChunks = 16;

}  // namespace

/// Marks a slot as held by this thread.
class Job::StatusScope {
 public:
  StatusScope(Status& status, int64_t source_index) : status_(status) {
    status.source_index.store(source_index, std::memory_order_relaxed);
    status.is_read.store(false, std::memory_order_relaxed);
    status.step.store(nullptr, std::memory_order_relaxed);
    status.thread.store(pthread_self(), std::memory_order_relaxed);
  }
  StatusScope(const StatusScope&) = delete;
  StatusScope& operator=(const StatusScope&) = delete;
  ~StatusScope() { status_.thread.store(0, std::memory_order_relaxed); }

 private:
  Status& status_;
};

Job::Job(std::shared_ptr<const PipelineContext> context, int64_t size)
    : context_(std::move(context)),
      slots_(size),
      queue_(std::make_shared<SlotQueue>(size)),
      statuses_(size),
      unfinished_(size) {}

Job::Slot& Job::slot_at(int64_t number) {
  std::unique_ptr<Slot>& slot = slots_[number];
  if (!slot) slot = std::make_unique<Slot>();
  return *slot;
}

bool Job::record_failure(int64_t number) {
  if (!slots_[number]) {
    fail(std::current_exception());
    return false;
  }
  slots_[number]->failure = std::current_exception();
  return true;
}

void Job::fetch(int64_t slot) {
  ++fetching_;
  Clock::time_point since = Clock::now();
  bool has_slot = true;
  try {
    Slot& state = slot_at(slot);
    const WorkItem wanted = item(slot);
    const StatusScope status(statuses_[slot], wanted.index);
    state.fetched = std::make_unique<SampleReader::Fetched>(read(wanted));
    state.backlog_entry = context_->read_ahead->add_to_backlog(state.fetched->bytes);
  } catch (...) {
    has_slot = record_failure(slot);
  }
  --fetching_;
  if (!has_slot) return;
  context_->busy->add(Activity::kFetch, since);
  queue_->give_to_workers(slot);
}

void Job::supply_sample(int64_t slot, PartialSample sample, const SampleCounts& counts) {
  Slot& state = slot_at(slot);
  state.fetched = std::make_unique<SampleReader::Fetched>();
  state.fetched->sample = std::move(sample);
  state.counts = counts;
  state.counts.supplied_samples = 1;
  queue_->give_to_workers(slot);
}

void Job::retry(int64_t slot, std::string complaint) {
  if (!complaint.empty())
    slot_at(slot).complaint = std::make_unique<std::string>(std::move(complaint));
  queue_->give_to_workers(slot);
}

bool Job::work(Backend& backend, int64_t& chunk) {
  const int64_t largest = std::clamp<int64_t>(size() / kFewestSlotChunks, 1, kLargestSlotChunk);
  while (true) {
    chunk = std::min(chunk, largest);
    const SlotQueue::Range range = queue_->take_work(chunk);
    if (range.begin == range.end) return false;
    const Clock::time_point start = Clock::now();
    if (fill_slots(range, backend) && !is_ending_.exchange(true)) {
      const ForkGate::Pass pass;
      const SerialSection serial;
      finish(backend);
      slots_.clear();
      done_ = true;
      return true;
    }
    const Clock::duration each = (Clock::now() - start) / (range.end - range.begin);
    chunk = std::clamp<int64_t>(kSlotChunkTime / (each + Clock::duration(1)), 1, 2 * chunk);
  }
}

bool Job::fill_slots(SlotQueue::Range range, Backend& backend) {
  int64_t finished = 0;
  int64_t bytes = 0;
  SampleCounts counts;
  for (int64_t slot = range.begin; slot < range.end; ++slot) {
    if (slot > range.begin && queue_->is_cancelled()) break;
    const ForkGate::Pass pass;
    try {
      if (!fill_slot(slot, backend)) continue;
    } catch (...) {
      if (!record_failure(slot)) return false;
    }
    ++finished;
    bytes += slot_at(slot).bytes;
    retire(slot, counts);
  }
  if (finished == 0) return false;
  bytes_ += bytes;
  counts_.add_atomically(counts);
  return (unfinished_ -= finished) == 0;
}

void Job::fail(std::exception_ptr failure) {
  if (is_ending_.exchange(true)) return;
  failure_ = std::move(failure);
  cancel();
  done_ = true;
  queue_->wake(Wake::kConsumer);
}

std::string Job::describe_work(std::optional<pthread_t> thread) const {
  for (const Status& status : statuses_) {
    const pthread_t holder = status.thread;
    if (holder == 0 || holder != thread.value_or(holder)) continue;
    const std::string name = context_->pipeline.source().name(status.source_index);
    if (const Operator* step = status.step) return name + " is in " + step->describe();
    return name + (status.is_read ? " is being decoded" : " is being read");
  }
  return "";
}

SampleReader::Fetched Job::read(const WorkItem& item) const {
  // NOLINTNEXTLINE(misc-const-correctness): the read changes it through `ReadMonitor::current`
  ReadAhead::Monitor monitor(*context_->read_ahead);
  const StepExecutor* executor = context_->executors.step_executor();
  return context_->reader->fetch(item, executor != nullptr && executor->reads(item.index));
}

void Job::start_sample(Slot& slot, Backend& backend, Clock::time_point& since) {
  const SampleReader& reader = *context_->reader;
  if (slot.failure) std::rethrow_exception(std::exchange(slot.failure, nullptr));
  if (!slot.fetched) slot.counts = {};
  SampleReader::Fetched fetched = slot.fetched ? std::move(*slot.fetched) : read(slot.item);
  slot.fetched.reset();
  slot.backlog_entry.reset();
  context_->busy->add(Activity::kRead, since);
  if (slot.counts.supplied_samples == 0) {
    slot.counts = {.cache_hits = fetched.is_hit ? 1 : 0,
                   .cache_misses = !fetched.is_hit && reader.has_cache() ? 1 : 0,
                   .read_bytes = fetched.is_hit ? 0 : fetched.bytes};
  }
  slot.next_segment = 0;
  slot.fell_back = false;
  const bool fills_cache = fetched.stamp.has_value();
  const ExecutorSet& executors = context_->executors;
  // A Map outside the executor's segments may need what only this process has.
  const bool is_for_cache = fills_cache && reader.cached_steps() <= executors.first_local_map();
  if (fetched.is_unread ||
      (is_for_cache && executors.applies_any_of_first(reader.cached_steps()))) {
    slot.stamp = fetched.stamp;
    slot.step_task = std::make_shared<StepTask>(StepTask{
        .item = slot.item, .end = executors.leading_steps(), .is_for_cache = is_for_cache});
    if (!fetched.is_unread) slot.step_task->sample = std::move(fetched.sample);
    return;
  }
  slot.sample = reader.start(std::move(fetched), slot.item, backend);
  if (fills_cache) context_->busy->add(Activity::kPixels, since);
}

void Job::prepare_step_task(Slot& slot, size_t end, Backend& backend, const StepOptions& options) {
  const Pipeline& pipeline = context_->pipeline;
  if (slot.sample.steps_done() >= end) return;
  if (context_->executors.step_executor()->applies_steps()) {
    pipeline.run_until_computable(slot.sample, end, backend, options);
  } else {
    slot.sample.run_to(end, backend, options);
  }
  if (slot.sample.steps_done() == end) {
    slot.fell_back = true;
    return;
  }
  slot.sample.compute(backend);
  slot.step_task = std::make_shared<StepTask>(
      StepTask{.item = slot.item, .sample = pipeline.take(std::move(slot.sample)), .end = end});
}

// Another worker may have the slot before this returns.
void Job::start_step_task(int64_t number) {
  const std::shared_ptr<StepTask> task = slot_at(number).step_task;
  task->sequence = sequence_;
  task->queue = queue_;
  task->slot = number;
  context_->executors.step_executor()->start_task(task);
}

void Job::collect_step_task(Slot& slot, Backend& backend) {
  const std::shared_ptr<StepTask> task = std::exchange(slot.step_task, nullptr);
  const std::optional<uint64_t> stamp = std::exchange(slot.stamp, std::nullopt);
  if (task->failure) std::rethrow_exception(task->failure);
  slot.counts.read_bytes += task->read_bytes;
  context_->busy->add_time(Activity::kRead, task->times.reading);
  context_->busy->add_time(Activity::kOperators, task->times.steps);
  PartialSample sample = std::move(task->sample).value_or(PartialSample());
  if (stamp && !task->is_for_cache) {
    slot.sample =
        context_->reader->start({.sample = std::move(sample), .stamp = stamp}, slot.item, backend);
    return;
  }
  if (stamp) sample = context_->reader->store(slot.item.index, *stamp, sample);
  slot.sample =
      context_->pipeline.start(std::move(sample), slot.item.index, slot.item.key, backend);
}

bool Job::fill_slot(int64_t number, Backend& backend) {
  Slot& slot = slot_at(number);
  if (!slot.task && !slot.step_task) slot.item = item(number);
  while (true) {
    try {
      if (!run_segments(number, backend)) return false;
      if (slot.complaint) throw DeviceError(*slot.complaint);
      return true;
    } catch (const DataError& cause) {
      slot.complaint.reset();
      substitute(number, cause);
    }
  }
}

bool Job::run_segments(int64_t number, Backend& backend) {
  Slot& slot = slot_at(number);
  BusyTime& busy = *context_->busy;
  Status& status = statuses_[number];
  std::optional<StatusScope> held(std::in_place, status, slot.item.index);
  Clock::time_point since = Clock::now();
  if (slot.task) {
    slot.fell_back |= !std::exchange(slot.task, nullptr)->collect(slot.sample.fields());
  } else if (slot.step_task) {
    collect_step_task(slot, backend);
  } else {
    start_sample(slot, backend, since);
  }
  status.is_read.store(true, std::memory_order_relaxed);

  LazySample& fields = slot.sample.fields();
  const std::vector<SegmentPlan>& segments = context_->executors.segments();
  while (!slot.step_task && slot.next_segment < segments.size()) {
    const SegmentPlan& plan = segments[slot.next_segment++];
    // A stream's samples go through the steps up to the last Filter in one job, and through the
    // rest in another.
    const size_t filtered = context_->pipeline.filtered_steps();
    if (last_step() == filtered && filtered > 0 && slot.sample.steps_done() >= filtered) break;
    if (plan.segment.end < filtered && slot.sample.steps_done() >= filtered) continue;
    if (plan.enters) {
      plan.executor->enter(fields, backend);
      busy.add(Activity::kPixels, since);
    }
    StepOptions options = plan.options;
    options.current_step = &status.step;
    const size_t end = std::min(plan.segment.end, last_step());
    if (plan.executor != nullptr && plan.executor == context_->executors.step_executor()) {
      prepare_step_task(slot, end, backend, options);
    } else {
      slot.sample.run_to(end, backend, options);
    }
    status.step.store(nullptr, std::memory_order_relaxed);
    const std::shared_ptr<OffloadTask> task =
        plan.offloads ? plan.executor->offload(fields, backend, *context_->indexes) : nullptr;
    busy.add(Activity::kOperators, since);
    if (task && !task->is_empty()) {
      slot.task = task;
      held.reset();
      // Another worker may have the slot before this call returns.
      task->submit({.sequence = sequence_,
                    .is_cancelled = [queue = queue_] { return queue->is_cancelled(); },
                    .on_done = [queue = queue_, number] { queue->give_to_workers(number); }});
      return false;
    }
    if (plan.offloads) slot.fell_back |= !task || !task->collect(fields);
  }
  if (slot.step_task) {
    held.reset();
    start_step_task(number);
    return false;
  }
  complete(number, backend);
  busy.add(Activity::kPixels, since);
  return true;
}

}  // namespace feedline
