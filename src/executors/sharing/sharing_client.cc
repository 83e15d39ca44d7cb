#include "executors/sharing/sharing_client.h"

#include <algorithm>

namespace feedline {
namespace {

using namespace std::chrono_literals;

// A claim is taken over when it is this many times older than a batch takes here.
constexpr int kClaimTimeoutInBatches = 3;
constexpr Clock::duration kLeastClaimTimeout = 100ms;
// The table is polled, because nothing signals that a job has died or that a claim has expired.
constexpr Clock::duration kPollInterval = 20ms;

SharedBatchTable::Name name_of(const OrderedBatchJob& job) {
  const Progress& start = job.slice().before;
  const uint64_t order = hash(start.by_bucket, job.order().fingerprint());
  return {hash(std::vector{start.epoch, start.position, job.order().size()}, order) | 1U,
          static_cast<double>(start.epoch) * static_cast<double>(job.order().size()) +
              static_cast<double>(start.position)};
}

}  // namespace

void SharingClient::add(const std::shared_ptr<OrderedBatchJob>& job) {
  {
    const std::scoped_lock lock(mutex_);
    arrivals_.push_back({job, &job->wrap_sink<SharedSink>(), job->queue(), name_of(*job)});
  }
  table_->wake();
}

void SharingClient::run() {
  for (uint32_t seen = table_->changes(); !is_stopping_; seen = table_->changes()) {
    {
      const std::scoped_lock lock(mutex_);
      std::ranges::move(std::exchange(arrivals_, {}), std::back_inserter(waiting_));
    }
    std::erase_if(claimed_, [&](const Request& request) { return is_finished(request); });
    if (!waiting_.empty()) resolve_all();
    table_->wait(seen, waiting_.empty() && claimed_.empty() ? 1h : kPollInterval);
  }
}

void SharingClient::stop() {
  is_stopping_ = true;
  table_->leave();
}

void SharingClient::resolve_all() {
  table_->move_to(waiting_.front().name.position);
  const double after_all = waiting_.back().name.position + 1;
  std::erase_if(waiting_, [&](const Request& request) { return resolve(request); });
  table_->move_to(waiting_.empty() ? after_all : waiting_.front().name.position);
}

bool SharingClient::is_finished(const Request& request) {
  if (*request.is_made) {
    // The timeout falls only slowly, since taking over too soon wastes a batch's work.
    const Clock::duration taken = Clock::now() - request.claimed_at;
    claim_timeout_ =
        std::max({kLeastClaimTimeout, kClaimTimeoutInBatches * taken, claim_timeout_ * 3 / 4});
    return true;
  }
  if (request.slots->is_cancelled()) table_->abandon(request.name);
  return request.slots->is_cancelled();
}

bool SharingClient::resolve(const Request& request) {
  using Status = SharedBatchTable::Status;
  const std::shared_ptr<OrderedBatchJob> job = request.job.lock();
  if (!job || request.slots->is_cancelled()) return true;
  try {
    if (table_->is_too_small()) {
      local_->submit(job);
      return true;
    }
    const int64_t most = at_once_ + local_->batches_ahead(job->slice().full_size, 0);
    // While the workers are busy, they would gain nothing by taking over another job's claim.
    const SharedBatchTable::Answer answer = table_->ask(
        request.name, {std::ssize(claimed_) < most,
                       claimed_.empty() ? std::optional(claim_timeout_) : std::nullopt});
    if (answer.status == Status::kReady) job->supply_batch(unpack_batch(answer.block));
    if (answer.status == Status::kYours) {
      request.sink->publish_to(table_, request.name, request.is_made);
      claimed_.emplace_back(request).claimed_at = Clock::now();
      local_->submit(job);
    }
    return answer.status != Status::kPending;
  } catch (...) {
    job->fail(std::current_exception());
    return true;
  }
}

}  // namespace feedline
