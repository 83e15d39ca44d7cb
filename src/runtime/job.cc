#include "runtime/job.h"

#include <algorithm>

#include "executors/cuda/host/deferral.h"

namespace feedline {

/// Shows a slot as held by this thread.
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

Job::Job(std::shared_ptr<const PipelineContext> workshop, int64_t size)
    : workshop_(std::move(workshop)),
      slots_(size),
      queue_(std::make_shared<SlotQueue>(size)),
      statuses_(size),
      unfinished_(size) {}

void Job::enlist(int64_t sequence, std::function<void(Wake)> wake) {
  sequence_ = sequence;
  queue_->set_alarm(std::move(wake));
}

void Job::fetch(int64_t slot) {
  Slot& sample = slots_[slot];
  Clock::time_point since = Clock::now();
  try {
    const int64_t index = pick(slot).index;
    const StatusScope shown(statuses_[slot], index);
    const SampleReader::Fetched& fetched = sample.fetched.emplace(read(slot, index));
    sample.in_backlog = workshop_->read_ahead->hold(fetched.bytes);
  } catch (...) {
    sample.failure = std::current_exception();
  }
  workshop_->busy->book(Activity::kFetch, since);
  queue_->give_back(slot);
}

void Job::receive(int64_t slot, SampleReader::Fetched sample, const SampleCounts& counts) {
  slots_[slot].fetched = std::move(sample);
  slots_[slot].counts = counts;
  queue_->give_back(slot);
}

void Job::retry(int64_t slot, std::string complaint) {
  slots_[slot].complaint = std::move(complaint);
  queue_->give_back(slot);
}

bool Job::work(Backend& backend) {
  for (int64_t slot = queue_->take_work(); slot >= 0; slot = queue_->take_work()) {
    try {
      if (!fill_slot(slot, backend)) continue;
    } catch (...) {
      slots_[slot].failure = std::current_exception();
    }
    if (--unfinished_ == 0 && !is_ending_.exchange(true)) {
      finish(backend);
      for (Slot& finished : slots_) finished = {};
      done_ = true;
      return true;
    }
  }
  return false;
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
    const std::string name = workshop_->pipeline.source().name(status.source_index);
    if (const Operator* step = status.step) return name + " is in " + step->describe();
    return name + (status.is_read ? " is being decoded" : " is being read");
  }
  return "";
}

SampleReader::Fetched Job::read(int64_t slot, int64_t index) const {
  const ReadAhead::Watch watch(*workshop_->read_ahead);
  const SampleReader& reader = *workshop_->reader;
  return reader.fetch(index, reader.has_cache() && pick(slot).may_be_cached);
}

void Job::begin_sample(int64_t slot, Backend& backend, Clock::time_point& since) {
  Slot& sample = slots_[slot];
  const SampleReader& reader = *workshop_->reader;
  if (sample.failure) std::rethrow_exception(std::exchange(sample.failure, nullptr));
  if (!sample.fetched) sample.counts = {};
  SampleReader::Fetched fetched =
      sample.fetched ? std::move(*sample.fetched) : read(slot, sample.source_index);
  sample.fetched.reset();
  sample.in_backlog.reset();
  workshop_->busy->book(Activity::kRead, since);
  if (sample.counts.remote_samples == 0) {
    sample.counts = {.cache_hits = fetched.is_hit ? 1 : 0,
                     .cache_misses = !fetched.is_hit && reader.has_cache() ? 1 : 0,
                     .read_bytes = fetched.is_hit ? 0 : fetched.bytes};
  }
  sample.is_from_lossy =
      workshop_->pipeline.is_cropped_later() && has_lossy_clip(fetched.sample.fields);
  const bool fills_cache = fetched.stamp.has_value();
  PartialSample begun = reader.take_up(std::move(fetched), sample.source_index, backend);
  if (fills_cache) workshop_->busy->book(Activity::kPixels, since);
  sample.fields = std::move(begun.fields);
  sample.steps_done = begun.steps;
  sample.next_leg = 0;
  sample.fell_back = false;
}

bool Job::fill_slot(int64_t slot, Backend& backend) {
  Slot& sample = slots_[slot];
  if (!sample.task) sample.source_index = pick(slot).index;
  while (true) {
    try {
      if (!prepare(slot, backend)) return false;
      if (!sample.complaint.empty()) throw DeviceError(sample.complaint);
      return true;
    } catch (const DataError& cause) {
      sample.complaint.clear();
      substitute(slot, cause);
    }
  }
}

bool Job::prepare(int64_t slot, Backend& backend) {
  Slot& sample = slots_[slot];
  const Pipeline& pipeline = workshop_->pipeline;
  const Devices& devices = workshop_->devices;
  BusyTime& busy = *workshop_->busy;
  Status& status = statuses_[slot];
  std::optional<StatusScope> shown(std::in_place, status, sample.source_index);
  Clock::time_point since = Clock::now();
  if (sample.task) {
    sample.fell_back |= !std::exchange(sample.task, nullptr)->collect(sample.fields);
  } else {
    begin_sample(slot, backend, since);
  }
  status.is_read.store(true, std::memory_order_relaxed);

  while (sample.next_leg < pipeline.segments().size()) {
    const size_t segment = sample.next_leg++;
    Device* device = devices.of_leg(segment);
    if (device != nullptr || devices.starts_tail(segment)) {
      for (auto& [name, lazy] : sample.fields) {
        devices.is_on_gpu(segment) ? cuda::assign_to_cpu(lazy, backend, false)
                                   : lazy.compute_so_far(backend);
      }
      busy.book(Activity::kPixels, since);
    }
    Context context(key_of(slot), backend);
    context.on_gpu = devices.is_on_gpu(segment);
    context.current_step = &status.step;
    pipeline.apply_segment(segment, sample.fields, context, sample.steps_done);
    status.step.store(nullptr, std::memory_order_relaxed);
    std::shared_ptr<OffloadTask> task =
        device != nullptr ? device->prepare(sample.fields, backend, *workshop_->indexes) : nullptr;
    busy.book(Activity::kOperators, since);
    if (task && task->is_empty()) {
      sample.fell_back |= !task->collect(sample.fields);
    } else if (task) {
      sample.task = std::move(task);
      shown.reset();
      send(slot);
      return false;
    }
  }
  complete(slot, backend);
  busy.book(Activity::kPixels, since);
  return true;
}

// Another worker may have the slot before this returns.
void Job::send(int64_t slot) {
  const std::shared_ptr<OffloadTask> task = slots_[slot].task;
  task->send({.sequence = sequence_,
              .has_left = [queue = queue_] { return queue->is_cancelled(); },
              .on_return = [queue = queue_, slot] { queue->give_back(slot); }});
}

}  // namespace feedline
