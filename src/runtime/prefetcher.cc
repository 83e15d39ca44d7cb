#include "runtime/prefetcher.h"

#include <algorithm>

#include "core/geometry.h"

namespace feedline {
namespace {

// How far each thread may run ahead of a slow sample. An 8K photo takes as long as 150 usual ones.
constexpr int64_t kExtraBytesPerThread = int64_t{32} << 20;
constexpr int64_t kExtraSamplesPerThread = 256;

}  // namespace

Prefetcher::Prefetcher(std::shared_ptr<const BatchContext> workshop, int threads,
                       std::optional<int> depth, std::shared_ptr<RemoteExecutor> relay,
                       bool crosses_epochs)
    : workshop_(std::move(workshop)),
      relay_(std::move(relay)),
      intake_(relay_ ? std::shared_ptr<Intake>(relay_) : workshop_->read_ahead),
      crosses_epochs_(crosses_epochs),
      is_depth_given_(depth.has_value()),
      adaptive_(!depth && threads > 1 && !relay_ && workshop_->devices.empty()),
      depth_(depth.value_or(
          default_depth(threads, workshop_->sharding.batch_size, workshop_->devices))),
      scheduler_(
          threads, workshop_->indexes,
          relay_ ? std::function([relay = relay_] { return relay->take_locally(); }) : nullptr) {
  if (relay_) relay_->fall_back_on(workshop_->read_ahead);
}

int Prefetcher::default_depth(int threads, int64_t batch_size, const Devices& devices) {
  constexpr int64_t kSamplesPerThread = 4;
  const int64_t samples = kSamplesPerThread * threads + devices.samples_ahead();
  // One more is on its way to a GPU.
  const int least = devices.destination() != nullptr ? 3 : 2;
  return static_cast<int>(std::max<int64_t>(divide_up(samples, batch_size), least));
}

size_t Prefetcher::depth() const {
  if (is_on_demand_) return 0;
  if (is_depth_given_) return depth_;
  int64_t samples = intake_->samples_ahead(sample_bytes_);
  // Far into the next epoch, it would read again what is not yet kept.
  if (workshop_->reader->has_cache() && !relay_) {
    samples = std::min(samples, workshop_->pipeline.source().size() / 4);
  }
  const int64_t for_intake = samples / workshop_->sharding.batch_size;
  // Each of the other jobs needs a batch to work on. With one more, a relay sees a shortage coming.
  return depth_ + for_intake + std::max(sharing_jobs() - 1, 0) + (relay_ ? 1 : 0);
}

void Prefetcher::report_shortage() const {
  if (!relay_) return;
  const auto ready = std::ranges::find_if_not(jobs_, &BatchJob::done) - jobs_.begin();
  relay_->note_shortage(2 * ready < std::ssize(jobs_));
}

void Prefetcher::share(const SharePlan& plan) {
  try {
    sharing_.emplace(plan, static_cast<int>(depth_), intake_);
  } catch (const Error& error) {
    sharing_problem_ = error.what();
  }
}

std::shared_ptr<BatchJob> Prefetcher::front(const Progress& progress, EpochOrders& orders) {
  if (!jobs_.empty() && jobs_.front()->share().before != progress) clear();
  if (jobs_.empty() && !push(progress, orders.of(progress.epoch))) return nullptr;
  const bool held_up = !jobs_.front()->done() && may_go_further() && scheduler_.is_starving();
  fill(held_up ? std::max(jobs_.size() + 1, depth()) : depth(), orders);
  if (!jobs_.front()->done()) report_shortage();
  return jobs_.front();
}

bool Prefetcher::may_go_further() const {
  // Workers also starve while other jobs make the batches, and each batch held takes a shelf.
  if (!adaptive_ || is_on_demand_ || sharing_ || blocked_ || jobs_.empty()) return false;
  if (intake_->samples_ahead(0) > 0) return false;  // They wait for fetchers.
  int64_t bytes = 0;
  int64_t samples = 0;
  for (const auto& job : jobs_) {
    bytes += job->bytes();
    samples += job->share().full_size;
  }
  const int64_t count = std::ssize(jobs_);
  const int64_t extra_jobs = count + 1 - static_cast<int64_t>(depth());
  return bytes / count * extra_jobs <= kExtraBytesPerThread * threads() &&
         samples / count * extra_jobs <= kExtraSamplesPerThread * threads();
}

void Prefetcher::pop(EpochOrders& orders) {
  if (const BatchJob& job = *jobs_.front(); job.bytes() > 0)
    sample_bytes_ = job.bytes() / job.size();
  // In this order, an interrupt while a sampler draws the next order loses no batch.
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
  if (relay_) return "its samples are with Ray's workers";
  if (!workshop_->devices.empty()) return "its samples are on a device";
  return sharing_ ? "another job is making it" : "the threads are busy with a cancelled batch";
}

void Prefetcher::clear() {
  for (const auto& job : jobs_) job->cancel();
  jobs_.clear();
}

void Prefetcher::stop(std::optional<Clock::duration> patience) {
  clear();
  if (sharing_) sharing_->stop();
  scheduler_.stop(patience);
  workshop_->read_ahead->stop(patience);
}

bool Prefetcher::push(const Progress& progress, const std::shared_ptr<const Order>& order) {
  const auto share = workshop_->sharding.slice_at(progress, *order);
  blocked_ = !share;
  if (!share) return false;
  const auto& job = jobs_.emplace_back(std::make_shared<BatchJob>(workshop_, order, *share));
  scheduler_.submit(job);
  sharing_ ? sharing_->add(job) : intake_->open(job);
  return true;
}

void Prefetcher::fill(size_t depth, EpochOrders& orders) {
  while (jobs_.size() < depth) {
    const BatchSlice& last = jobs_.back()->share();
    blocked_ = !crosses_epochs_ && last.after.epoch != last.before.epoch;
    if (blocked_ || !push(last.after, orders.of(last.after.epoch))) return;
  }
}

}  // namespace feedline
