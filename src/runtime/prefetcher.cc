#include "runtime/prefetcher.h"

#include <algorithm>

#include "core/geometry.h"

namespace feedline {
namespace {

// How far each thread may run ahead of a slow sample. An 8K photo takes as long as 150 usual ones.
constexpr int64_t kExtraBytesPerThread = int64_t{32} << 20;
constexpr int64_t kExtraSamplesPerThread = 256;

}  // namespace

Prefetcher::Prefetcher(Runtime& runtime, Options options)
    : runtime_(runtime), options_(std::move(options)) {}

int64_t Prefetcher::depth_for_workers(int threads, int64_t batch_size) {
  constexpr int64_t kSamplesPerThread = 4;
  return std::max<int64_t>(divide_up(kSamplesPerThread * threads, batch_size), 2);
}

size_t Prefetcher::depth() const {
  if (is_on_demand_) return 0;
  if (options_.depth) return *options_.depth;
  const int64_t batch_size = options_.sharding.batch_size;
  return depth_for_workers(threads(), batch_size) +
         runtime_.executors().first().batches_ahead(batch_size, sample_bytes_);
}

void Prefetcher::report_shortage() const {
  for (const auto& executor : runtime_.executors().all()) {
    const auto ready = std::ranges::find_if_not(jobs_, &OrderedBatchJob::done) - jobs_.begin();
    executor->note_shortage(2 * ready < std::ssize(jobs_));
  }
}

std::shared_ptr<OrderedBatchJob> Prefetcher::front(const Progress& progress, EpochOrders& orders) {
  if (!jobs_.empty() && jobs_.front()->slice().before != progress) clear();
  if (jobs_.empty() && !push(progress, orders.of(progress.epoch))) return nullptr;
  const bool is_held_up =
      !jobs_.front()->done() && may_go_deeper() && runtime_.scheduler()->is_starving();
  fill(is_held_up ? std::max(jobs_.size() + 1, depth()) : depth(), orders);
  if (!jobs_.front()->done()) report_shortage();
  return jobs_.front();
}

bool Prefetcher::may_go_deeper() const {
  if (options_.depth || threads() == 1 || is_on_demand_ || is_blocked_ || jobs_.empty()) {
    return false;
  }
  // More jobs would not help workers that are waiting for executors or fetchers.
  const ExecutorSet& executors = runtime_.executors();
  if (!executors.all().empty() || executors.first().batches_ahead(1, 0) > 0) return false;
  int64_t bytes = 0;
  int64_t samples = 0;
  for (const auto& job : jobs_) {
    bytes += job->bytes();
    samples += job->slice().full_size;
  }
  const int64_t count = std::ssize(jobs_);
  const int64_t extra_jobs = count + 1 - static_cast<int64_t>(depth());
  return bytes / count * extra_jobs <= kExtraBytesPerThread * threads() &&
         samples / count * extra_jobs <= kExtraSamplesPerThread * threads();
}

void Prefetcher::pop(EpochOrders& orders) {
  if (const BatchJob& job = *jobs_.front(); job.bytes() > 0) {
    sample_bytes_ = job.bytes() / job.size();
  }
  // Fill first, so that an interrupt while a sampler draws the next order loses no batch.
  fill(depth() + 1, orders);
  jobs_.pop_front();
  report_shortage();
}

std::string Prefetcher::describe_stall(const std::vector<pthread_t>& suspects) const {
  std::vector<std::optional<pthread_t>> threads(suspects.begin(), suspects.end());
  threads.emplace_back();
  for (const std::optional<pthread_t> thread : threads) {
    for (const auto& job : jobs_) {
      if (std::string work = job->describe_work(thread); !work.empty()) return work;
    }
  }
  const auto& executors = runtime_.executors().all();
  return executors.empty() ? "the threads are busy with a cancelled batch"
                           : executors.back()->describe_stall();
}

void Prefetcher::clear() {
  for (const auto& job : jobs_) job->cancel();
  jobs_.clear();
}

bool Prefetcher::push(const Progress& progress, const std::shared_ptr<const Order>& order) {
  const auto slice = options_.sharding.slice_at(progress, *order);
  is_blocked_ = !slice;
  if (!slice) return false;
  runtime_.submit(jobs_.emplace_back(std::make_shared<OrderedBatchJob>(
      runtime_.context(), order, *slice, options_.seed, options_.on_error, options_.buffers)));
  return true;
}

void Prefetcher::fill(size_t depth, EpochOrders& orders) {
  while (jobs_.size() < depth) {
    const BatchSlice& last = jobs_.back()->slice();
    is_blocked_ = !options_.crosses_epochs && last.after.epoch != last.before.epoch;
    if (is_blocked_ || !push(last.after, orders.of(last.after.epoch))) return;
  }
}

}  // namespace feedline
