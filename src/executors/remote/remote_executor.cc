#include "executors/remote/remote_executor.h"

#include <fmt/format.h>

#include <algorithm>

#include "executors/remote/messages.h"

namespace feedline {
namespace {

using Lock = std::unique_lock<std::mutex>;

constexpr int64_t kMostBytesAhead = int64_t{2} << 30;
// With a cache, a sample that changes hands is read from storage, which must be worth it.
constexpr double kSlowerToLoseCachedSamples = 3;
constexpr uint64_t kRankSalt = 0x72616E6B;

}  // namespace

void RemoteExecutor::fall_back_on(std::shared_ptr<Intake> intake) {
  const Lock lock(mutex_);
  fallback_ = std::move(intake);
}

void RemoteExecutor::open(const std::shared_ptr<Job>& job) {
  const auto due = std::make_shared<Due>(Due{job, job->slots(), {}, 0, job->size()});
  due->items.reserve(job->size());
  for (int64_t slot = 0; slot < job->size(); ++slot) {
    const Pick pick = job->pick(slot);
    due->items.push_back({pick, slot, mix_bits(mix_bits(pick.index + 1) ^ kRankSalt)});
  }
  std::ranges::sort(due->items, {}, &Item::rank);

  const Lock lock(mutex_);
  if (!failure_.empty()) {
    job->fail(std::make_exception_ptr(DeviceError(failure_)));
  } else if (has_begun_ && seats_.empty() && options_.fallback && fallback_) {
    fallback_->open(job);
  } else {
    job->slots()->open_to(SlotQueue::Readers::kRelay);
    assign_owners(*due);
    due_.push_back(due);
    wake_everyone();
  }
}

int64_t RemoteExecutor::samples_ahead(int64_t bytes_each) const {
  const Lock lock(mutex_);
  if (seats_.empty() && fallback_) return fallback_->samples_ahead(bytes_each);
  int64_t in_flight = 0;
  for (const auto& [number, seat] : seats_)
    in_flight += Seat::kRequestsInFlight * seat.request_size();
  return std::min(in_flight * 3 / 2, kMostBytesAhead / std::max<int64_t>(bytes_each, 1));
}

void RemoteExecutor::note_shortage(bool is_short) {
  const Lock lock(mutex_);
  if (!std::exchange(is_short_, is_short) && is_short) wake_everyone();
}

void RemoteExecutor::note_wait(Clock::duration waited) {
  const Lock lock(mutex_);
  waited_ += waited;
}

bool RemoteExecutor::has_live_seat() const {
  return std::ranges::any_of(seats_, [](const auto& seat) { return !seat.second.is_stalled(); });
}

bool RemoteExecutor::may_work_locally() const {
  return has_begun_ && (has_live_seat() ? options_.local && is_short_ : options_.fallback);
}

void RemoteExecutor::wake_everyone() {
  std::erase_if(due_,
                [](const auto& due) { return due->unsettled == 0 || due->slots->is_cancelled(); });
  has_news_ = true;
  changed_.notify_all();
  if (!due_.empty() && may_work_locally()) due_.front()->slots->wake(Wake::kAllWorkers);
}

bool RemoteExecutor::take_locally() {
  const Lock lock(mutex_);
  if (!may_work_locally()) return false;
  // Alone, it had better finish the oldest batch.
  const bool is_alone = !has_live_seat();
  Due* best = nullptr;
  for (const std::shared_ptr<Due>& due : due_) {
    size_t& first = due->first_free;
    while (first < due->items.size() && due->items[first].state != State::kFree) ++first;
    if (first == due->items.size() || due->slots->is_cancelled()) continue;
    if (best == nullptr ||
        (!is_alone && due->items[first].rank < best->items[best->first_free].rank)) {
      best = due.get();
    }
  }
  if (best == nullptr) return false;
  Item& item = best->items[best->first_free];
  item.state = State::kSettled;
  --best->unsettled;
  best->slots->give_back(item.slot);
  return true;
}

void RemoteExecutor::close() {
  const Lock lock(mutex_);
  is_closed_ = true;
  due_.clear();
  sent_.clear();
  seats_.clear();
  changed_.notify_all();
}

void RemoteExecutor::seat_up(int seat, Seat::Description description) {
  seat_down(seat);
  const Lock lock(mutex_);
  if (is_closed_) return;
  seats_.emplace(seat, std::move(description));
  failure_.clear();
  for (const auto& due : due_) assign_owners(*due);
  wake_everyone();
}

void RemoteExecutor::seat_down(int seat) {
  const Lock lock(mutex_);
  if (seats_.erase(seat) == 0) return;
  std::erase_if(sent_, [&](const auto& entry) {
    if (entry.second.seat == seat) recall(entry.first, entry.second);
    return entry.second.seat == seat;
  });
  for (const auto& due : due_) assign_owners(*due);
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
  for (const auto& due : std::exchange(due_, {})) {
    const std::shared_ptr<Job> job = due->unsettled > 0 ? due->job.lock() : nullptr;
    if (job) job->fail(std::make_exception_ptr(DeviceError(message)));
  }
}

void RemoteExecutor::assign_owners(Due& due) const {
  for (Item& item : due.items) {
    const auto owner = std::ranges::max_element(
        seats_, {}, [&](const auto& seat) { return seat.second.claim_on(item.pick.index); });
    item.owner = owner != seats_.end() ? owner->first : -1;
  }
}

bool RemoteExecutor::may_take_over(const Seat& thief, int owner) const {
  const Seat& other = seats_.at(owner);
  if (other.is_stalled()) return true;
  return is_short_ &&
         (!options_.has_cache ||
          (other.rate() > 0 && thief.rate() > kSlowerToLoseCachedSamples * other.rate()));
}

std::optional<RemoteExecutor::Request> RemoteExecutor::compose(int number, Seat& seat) {
  const auto size = static_cast<size_t>(seat.request_size());
  std::vector<Reference> chosen;
  const auto gather = [&](const auto& is_wanted) {
    for (const std::shared_ptr<Due>& due : due_) {
      if (due->slots->is_cancelled()) continue;
      for (size_t i = due->items.size(); i-- > due->first_free && chosen.size() < size;) {
        const Item& item = due->items[i];
        if (item.state == State::kFree && is_wanted(item.owner)) chosen.emplace_back(due, i);
      }
    }
  };
  // A straggler's samples are the oldest, so they go with its own.
  gather([&](int owner) { return owner == number || seats_.at(owner).is_stalled(); });
  if (seat.in_flight() + 1 < Seat::kRequestsInFlight) {
    gather([&](int owner) {
      return owner != number && !seats_.at(owner).is_stalled() && may_take_over(seat, owner);
    });
  }
  // While it has work, more may become due and save a call.
  if (chosen.empty() || (seat.in_flight() > 0 && 2 * chosen.size() < size)) return std::nullopt;

  std::vector<Pick> picks;
  picks.reserve(chosen.size());
  for (const auto& [due, i] : chosen) {
    Item& item = due->items[i];
    item.state = State::kSent;
    item.request = requests_;
    picks.emplace_back(item.pick).may_be_cached = item.owner == number;
  }
  seat.note_request();
  sent_.emplace(requests_, Sent{number, Clock::now(), std::move(chosen)});
  return Request{requests_++, number, pack_request(picks)};
}

void RemoteExecutor::recall(int64_t number, const Sent& sent) {
  for (const auto& [due, i] : sent.items) {
    Item& item = due->items[i];
    if (item.state != State::kSent || item.request != number) continue;
    item.state = State::kFree;
    due->first_free = std::min(due->first_free, i);
    ++reissued_;
  }
}

// A late reply still counts, for whatever is not settled by then.
void RemoteExecutor::recall_overdue() {
  for (auto& [number, sent] : sent_) {
    Seat& seat = seats_.at(sent.seat);
    if (Clock::now() - sent.time <= seat.patience()) continue;
    const bool is_news = !seat.is_stalled() || !sent.is_overdue;
    seat.stall();
    if (!std::exchange(sent.is_overdue, true)) recall(number, sent);
    if (is_news) wake_everyone();
  }
}

std::optional<std::vector<RemoteExecutor::Request>> RemoteExecutor::await_requests(
    Clock::duration patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  Lock lock(mutex_);
  std::vector<Request> requests;
  while (!is_closed_) {
    recall_overdue();
    has_news_ = false;
    // In turns, so that each has one before any has two.
    for (int held = 0; held < Seat::kRequestsInFlight && has_begun_; ++held) {
      for (auto& [number, seat] : seats_) {
        if (seat.is_stalled() || seat.in_flight() != held) continue;
        if (auto request = compose(number, seat)) requests.push_back(std::move(*request));
      }
    }
    if (!requests.empty() || std::exchange(is_interrupted_, false) ||
        !changed_.wait_until(lock, deadline, [&] { return has_news_ || is_closed_; })) {
      return requests;
    }
  }
  return std::nullopt;
}

void RemoteExecutor::interrupt() {
  const Lock lock(mutex_);
  is_interrupted_ = has_news_ = true;
  changed_.notify_all();
}

void RemoteExecutor::deliver(int64_t number, Array reply) {
  const int64_t bytes = reply.size();
  std::vector<Outcome> outcomes = unpack_reply(std::move(reply));
  const Lock lock(mutex_);
  const auto found = sent_.find(number);
  if (found == sent_.end()) return;
  if (outcomes.size() != found->second.items.size()) throw Error("a reply has the wrong length");
  const Sent sent = std::move(sent_.extract(found).mapped());
  Seat& seat = seats_.at(sent.seat);
  worked_ += seat.note_reply(sent.time, std::ssize(outcomes), bytes);
  received_bytes_ += bytes;
  failure_.clear();
  for (size_t place = 0; place < outcomes.size(); ++place) {
    const auto& [due, i] = sent.items[place];
    Item& item = due->items[i];
    if (std::exchange(item.state, State::kSettled) == State::kSettled) continue;
    --due->unsettled;
    const std::shared_ptr<Job> job = due->job.lock();
    if (!job) continue;
    Outcome& outcome = outcomes[place];
    outcome.counts.remote_samples = 1;
    if (outcome.kind == Outcome::Kind::kMade) {
      job->receive(item.slot, {std::move(outcome.sample)}, outcome.counts);
    } else if (outcome.kind == Outcome::Kind::kDeclined) {
      job->retry(item.slot, "");
    } else {
      job->retry(item.slot,
                 fmt::format("Ray: the worker on {} cannot load {}, though the trainer can: {}",
                             seat.node(), source_->name(item.pick.index), outcome.reason));
    }
  }
  wake_everyone();
}

Dict RemoteExecutor::statistics() const {
  const Lock lock(mutex_);
  return {{"workers", seats_.size()}, {"reissued", reissued_}, {"received_bytes", received_bytes_}};
}

Dict RemoteExecutor::load() const {
  const Lock lock(mutex_);
  List stalled;
  for (const auto& [number, seat] : seats_) {
    if (seat.is_stalled()) stalled.emplace_back(number);
  }
  return {{"waited", std::chrono::duration<double>(waited_).count()},
          {"worked", std::chrono::duration<double>(worked_).count()},
          {"stalled", stalled}};
}

}  // namespace feedline
