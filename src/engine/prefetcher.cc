#include "engine/prefetcher.h"

#include <algorithm>

#include "core/geometry.h"

namespace feedline {
namespace {

// How far each thread may run ahead of a slow sample. An 8K photo takes as long as 150 usual ones.
constexpr int64_t kExtraBytesPerThread = int64_t{32} << 20;
constexpr int64_t kExtraSamplesPerThread = 256;

}  // namespace

Prefetcher::Prefetcher(std::shared_ptr<const Workshop> workshop, int threads,
                       std::optional<int> depth)
    : workshop_(std::move(workshop)),
      adaptive_(!depth && threads > 1),
      depth_(depth.value_or(default_depth(threads, workshop_->sharding.batch_size))),
      scheduler_(threads, workshop_->indexes) {}

int Prefetcher::default_depth(int threads, int64_t batch_size) {
  constexpr int64_t kSamplesPerThread = 4;
  return static_cast<int>(std::max<int64_t>(divide_up(kSamplesPerThread * threads, batch_size), 2));
}

std::shared_ptr<BatchJob> Prefetcher::front(const Progress& progress, EpochOrders& orders) {
  if (!jobs_.empty() && jobs_.front()->share().before != progress) clear();
  if (jobs_.empty() && !push(progress, orders.of(progress.epoch))) return nullptr;
  const bool held_up = !jobs_.front()->done() && may_go_further() && scheduler_.is_starving();
  fill(held_up ? std::max(jobs_.size() + 1, depth_) : depth_, orders);
  return jobs_.front();
}

bool Prefetcher::may_go_further() const {
  if (!adaptive_ || blocked_ || jobs_.empty()) return false;
  int64_t bytes = 0;
  int64_t samples = 0;
  for (const auto& job : jobs_) {
    bytes += job->bytes();
    samples += job->share().full_size;
  }
  const int64_t count = std::ssize(jobs_);
  const int64_t extra_jobs = count + 1 - static_cast<int64_t>(depth_);
  return bytes / count * extra_jobs <= kExtraBytesPerThread * threads() &&
         samples / count * extra_jobs <= kExtraSamplesPerThread * threads();
}

void Prefetcher::pop(EpochOrders& orders) {
  // In this order, an interrupt in the user's sampler loses no batch.
  fill(depth_ + 1, orders);
  jobs_.pop_front();
}

void Prefetcher::clear() {
  for (const auto& job : jobs_) job->cancel();
  jobs_.clear();
}

void Prefetcher::stop(std::optional<Clock::duration> patience) {
  clear();
  scheduler_.stop(patience);
}

bool Prefetcher::push(const Progress& progress, const std::shared_ptr<const Order>& order) {
  const auto share = order ? workshop_->sharding.share_at(progress, *order) : std::nullopt;
  blocked_ = !share;
  if (!share) return false;
  scheduler_.submit(jobs_.emplace_back(std::make_shared<BatchJob>(workshop_, order, *share)));
  return true;
}

void Prefetcher::fill(size_t depth, EpochOrders& orders) {
  while (jobs_.size() < depth) {
    const Progress& next = jobs_.back()->share().after;
    if (!push(next, orders.if_available(next.epoch))) return;
  }
}

}  // namespace feedline
