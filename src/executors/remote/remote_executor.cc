#include "executors/remote/remote_executor.h"

#include <fmt/format.h>

#include <algorithm>

#include "executors/remote/messages.h"

namespace feedline {
namespace {

using Lock = std::unique_lock<std::mutex>;

constexpr int64_t kMostBytesAhead = int64_t{2} << 30;
// A stolen sample misses its owner's cache, so with a cache the thief must be this much faster.
constexpr double kSpeedRatioToSteal = 3;
// Batches are always short at the start, and the first timings say little.
constexpr std::chrono::seconds kWorkBeforeBypass(1);
constexpr uint64_t kStealOrderSalt = 0x72616E6B;

}  // namespace

// With a cache, the workers also save the trainer from reading, which their timings do not show.
bool RemoteExecutor::should_bypass(const Job& job) {
  const Lock lock(mutex_);
  if (!options_.local || options_.has_cache || worked_ < kWorkBeforeBypass || !has_live_worker()) {
    return false;
  }
  const BusyTime& busy = *job.context().busy;
  const double read_seconds = busy.seconds(Activity::kRead) + busy.seconds(Activity::kFetch);
  if (!benefit_.should_bypass(job.size(), is_short_, read_seconds, Clock::now())) return false;
  bypassed_ += job.size();
  return true;
}

void RemoteExecutor::submit(const std::shared_ptr<Job>& job) {
  if (should_bypass(*job)) return next()->submit(job);
  const auto pending =
      std::make_shared<PendingJob>(PendingJob{job, job->queue(), {}, 0, job->size()});
  pending->items.reserve(job->size());
  for (int64_t slot = 0; slot < job->size(); ++slot) {
    WorkItem work = job->item(slot);
    // Workers read samples by number, so they cannot take one that comes with its data.
    if (work.payload) return next()->submit(job);
    const uint64_t steal_order = mix_bits(mix_bits(work.index + 1) ^ kStealOrderSalt);
    pending->items.push_back({std::move(work), slot, steal_order});
  }
  std::ranges::sort(pending->items, {}, &Item::steal_order);

  const Lock lock(mutex_);
  if (!failure_.empty()) {
    job->fail(std::make_exception_ptr(DeviceError(failure_)));
  } else if (has_begun_ && workers_.empty() && options_.fallback) {
    next()->submit(job);
  } else {
    job->queue()->open_to(SlotQueue::Readers::kExecutor);
    assign_owners(*pending);
    pending_.push_back(pending);
    wake_everyone();
  }
}

// With one batch more than the workers need, a shortage shows before the consumer has to wait.
int64_t RemoteExecutor::batches_ahead(int64_t batch_size, int64_t sample_bytes) const {
  const Lock lock(mutex_);
  if (workers_.empty() || benefit_.is_bypassing())
    return 1 + next()->batches_ahead(batch_size, sample_bytes);
  int64_t in_flight = 0;
  for (const auto& [number, worker] : workers_) {
    in_flight += WorkerState::kRequestsInFlight * worker.request_size();
  }
  const int64_t fitting = kMostBytesAhead / std::max<int64_t>(sample_bytes, 1);
  return 1 + std::min(in_flight * 3 / 2, fitting) / batch_size;
}

void RemoteExecutor::note_shortage(bool is_short) {
  const Lock lock(mutex_);
  if (!std::exchange(is_short_, is_short) && is_short) wake_everyone();
}

void RemoteExecutor::note_wait(Clock::duration waited) {
  const Lock lock(mutex_);
  waited_ += waited;
}

void RemoteExecutor::set_least_timeout(Clock::duration timeout) {
  const Lock lock(mutex_);
  least_timeout_ = timeout;
}

bool RemoteExecutor::has_live_worker() const {
  return std::ranges::any_of(workers_,
                             [](const auto& worker) { return !worker.second.is_stalled(); });
}

bool RemoteExecutor::may_work_locally() const {
  return has_begun_ && (has_live_worker() ? options_.local && is_short_ : options_.fallback);
}

void RemoteExecutor::wake_everyone() {
  std::erase_if(pending_, [](const auto& pending) {
    return pending->unfinished == 0 || pending->slots->is_cancelled();
  });
  has_changed_ = true;
  changed_.notify_all();
  if (!pending_.empty() && may_work_locally()) pending_.front()->slots->wake(Wake::kAllWorkers);
}

bool RemoteExecutor::feed_idle_worker() {
  const Lock lock(mutex_);
  if (!may_work_locally()) return false;
  // With no worker left, the oldest job comes first. Otherwise the lowest `steal_order` does.
  const bool is_alone = !has_live_worker();
  PendingJob* best = nullptr;
  for (const std::shared_ptr<PendingJob>& pending : pending_) {
    size_t& first = pending->first_unassigned;
    while (first < pending->items.size() && pending->items[first].state != State::kUnassigned)
      ++first;
    if (first == pending->items.size() || pending->slots->is_cancelled()) continue;
    if (best == nullptr || (!is_alone && pending->items[first].steal_order <
                                             best->items[best->first_unassigned].steal_order)) {
      best = pending.get();
    }
  }
  if (best == nullptr) return false;
  Item& item = best->items[best->first_unassigned];
  item.state = State::kDone;
  --best->unfinished;
  best->slots->give_to_workers(item.slot);
  return true;
}

void RemoteExecutor::stop() {
  const Lock lock(mutex_);
  is_stopped_ = true;
  pending_.clear();
  sent_.clear();
  workers_.clear();
  changed_.notify_all();
}

void RemoteExecutor::add_worker(int worker, WorkerState::Description description) {
  remove_worker(worker);
  const Lock lock(mutex_);
  if (is_stopped_) return;
  workers_.emplace(worker, std::move(description));
  failure_.clear();
  for (const auto& pending : pending_) assign_owners(*pending);
  wake_everyone();
}

void RemoteExecutor::remove_worker(int worker) {
  const Lock lock(mutex_);
  if (workers_.erase(worker) == 0) return;
  std::erase_if(sent_, [&](const auto& entry) {
    if (entry.second.worker == worker) reissue(entry.first, entry.second);
    return entry.second.worker == worker;
  });
  for (const auto& pending : pending_) assign_owners(*pending);
  wake_everyone();
}

void RemoteExecutor::begin() {
  const Lock lock(mutex_);
  has_begun_ = true;
  wake_everyone();
}

void RemoteExecutor::fail(const std::string& message) {
  const Lock lock(mutex_);
  failure_ = message;
  for (const auto& pending : std::exchange(pending_, {})) {
    const std::shared_ptr<Job> job = pending->unfinished > 0 ? pending->job.lock() : nullptr;
    if (job) job->fail(std::make_exception_ptr(DeviceError(message)));
  }
}

void RemoteExecutor::assign_owners(PendingJob& pending) const {
  for (Item& item : pending.items) {
    const auto owner = std::ranges::max_element(workers_, {}, [&](const auto& worker) {
      return worker.second.affinity_for(item.work.index);
    });
    item.owner = owner != workers_.end() ? owner->first : -1;
  }
}

bool RemoteExecutor::may_steal(const WorkerState& thief, int owner) const {
  const WorkerState& other = workers_.at(owner);
  if (other.is_stalled()) return true;
  return is_short_ && (!options_.has_cache ||
                       (other.rate() > 0 && thief.rate() > kSpeedRatioToSteal * other.rate()));
}

std::optional<RemoteExecutor::Request> RemoteExecutor::make_request(int number,
                                                                    WorkerState& worker) {
  const auto size = static_cast<size_t>(worker.request_size());
  std::vector<ItemRef> chosen;
  const auto gather = [&](const auto& is_wanted) {
    for (const std::shared_ptr<PendingJob>& pending : pending_) {
      if (pending->slots->is_cancelled()) continue;
      for (size_t i = pending->items.size();
           i-- > pending->first_unassigned && chosen.size() < size;) {
        const Item& item = pending->items[i];
        if (item.state == State::kUnassigned && is_wanted(item.owner))
          chosen.emplace_back(pending, i);
      }
    }
  };
  // A stalled worker's samples are the oldest, so they are as urgent as this worker's own.
  gather([&](int owner) { return owner == number || workers_.at(owner).is_stalled(); });
  if (worker.in_flight() + 1 < WorkerState::kRequestsInFlight) {
    gather([&](int owner) {
      return owner != number && !workers_.at(owner).is_stalled() && may_steal(worker, owner);
    });
  }
  // A busy worker can wait for a fuller request, which saves a call.
  if (chosen.empty() || (worker.in_flight() > 0 && 2 * chosen.size() < size)) return std::nullopt;

  std::vector<WorkItem> items;
  items.reserve(chosen.size());
  for (const auto& [pending, i] : chosen) {
    Item& item = pending->items[i];
    item.state = State::kSent;
    item.request = requests_;
    items.emplace_back(item.work).may_be_cached = item.owner == number;
  }
  worker.note_request();
  sent_.emplace(requests_, SentRequest{number, Clock::now(), std::move(chosen)});
  return Request{requests_++, number, pack_request(items)};
}

void RemoteExecutor::reissue(int64_t number, const SentRequest& sent) {
  for (const auto& [pending, i] : sent.items) {
    Item& item = pending->items[i];
    if (item.state != State::kSent || item.request != number) continue;
    item.state = State::kUnassigned;
    pending->first_unassigned = std::min(pending->first_unassigned, i);
    ++reissued_;
  }
}

// A reply that comes after its timeout still counts for the items that are not done by then.
void RemoteExecutor::reissue_overdue() {
  for (auto& [number, sent] : sent_) {
    WorkerState& worker = workers_.at(sent.worker);
    if (Clock::now() - sent.time <= std::max(worker.timeout(), least_timeout_)) continue;
    const bool has_changed = !worker.is_stalled() || !sent.is_overdue;
    worker.stall();
    if (!std::exchange(sent.is_overdue, true)) reissue(number, sent);
    if (has_changed) wake_everyone();
  }
}

std::optional<std::vector<RemoteExecutor::Request>> RemoteExecutor::await_requests(
    Clock::duration timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  Lock lock(mutex_);
  std::vector<Request> requests;
  while (!is_stopped_) {
    reissue_overdue();
    has_changed_ = false;
    // Go round the workers, so that each has one request before any has two.
    for (int in_flight = 0; in_flight < WorkerState::kRequestsInFlight && has_begun_; ++in_flight) {
      for (auto& [number, worker] : workers_) {
        if (worker.is_stalled() || worker.in_flight() != in_flight) continue;
        if (auto request = make_request(number, worker)) requests.push_back(std::move(*request));
      }
    }
    if (!requests.empty() || std::exchange(is_interrupted_, false) ||
        !changed_.wait_until(lock, deadline, [&] { return has_changed_ || is_stopped_; })) {
      return requests;
    }
  }
  return std::nullopt;
}

void RemoteExecutor::interrupt() {
  const Lock lock(mutex_);
  is_interrupted_ = has_changed_ = true;
  changed_.notify_all();
}

void RemoteExecutor::deliver(int64_t number, Array reply) {
  const int64_t bytes = reply.size();
  std::vector<Outcome> outcomes = unpack_reply(std::move(reply), Unpacker::Arrays::kCopied);
  const Lock lock(mutex_);
  const auto found = sent_.find(number);
  if (found == sent_.end()) return;
  if (outcomes.size() != found->second.items.size()) throw Error("a reply has the wrong length");
  const SentRequest sent = std::move(sent_.extract(found).mapped());
  WorkerState& worker = workers_.at(sent.worker);
  worked_ += worker.note_reply(sent.time, std::ssize(outcomes), bytes);
  received_bytes_ += bytes;
  std::chrono::duration<double> busy{};
  for (const Outcome& outcome : outcomes) busy += outcome.times.reading + outcome.times.steps;
  benefit_.note_reply(std::ssize(outcomes), bytes, busy.count());
  failure_.clear();
  for (size_t position = 0; position < outcomes.size(); ++position) {
    const auto& [pending, i] = sent.items[position];
    Item& item = pending->items[i];
    if (std::exchange(item.state, State::kDone) == State::kDone) continue;
    --pending->unfinished;
    const std::shared_ptr<Job> job = pending->job.lock();
    if (!job) continue;
    Outcome& outcome = outcomes[position];
    if (outcome.kind == Outcome::Kind::kMade) {
      job->supply_sample(item.slot, std::move(outcome.sample), outcome.counts);
    } else if (outcome.kind == Outcome::Kind::kDeclined) {
      job->retry(item.slot, "");
    } else {
      job->retry(item.slot,
                 fmt::format("Ray: the worker on {} cannot load {}, though the trainer can: {}",
                             worker.node(), source_->name(item.work.index), outcome.reason));
    }
  }
  wake_everyone();
}

Dict RemoteExecutor::statistics() const {
  const Lock lock(mutex_);
  return {{"workers", workers_.size()},
          {"reissued", reissued_},
          {"bypassed", bypassed_},
          {"received_bytes", received_bytes_}};
}

Dict RemoteExecutor::load() const {
  const Lock lock(mutex_);
  List stalled;
  for (const auto& [number, worker] : workers_) {
    if (worker.is_stalled()) stalled.emplace_back(number);
  }
  return {{"waited", std::chrono::duration<double>(waited_).count()},
          {"worked", std::chrono::duration<double>(worked_).count()},
          {"stalled", stalled}};
}

}  // namespace feedline
