#include "runtime/prefetcher.h"

#include <algorithm>

#include "core/geometry.h"

namespace feedline {
namespace {

// How far each thread may run ahead of a slow sample. An 8K photo takes as long as 150 usual ones.
constexpr int64_t kExtraBytesPerThread = int64_t{32} << 20;
constexpr int64_t kExtraSamplesPerThread = 256;

}  // namespace

Prefetcher::Prefetcher(Runtime& runtime, std::unique_ptr<BatchSupplier> supplier, Options options)
    : runtime_(runtime),
      supplier_(std::move(supplier)),
      options_(options),
      default_depth_(
          default_depth(threads(), options_.sharding.batch_size, runtime.executors().lookahead())),
      sample_bytes_(options_.sample_bytes) {}

int64_t Prefetcher::default_depth(int threads, int64_t batch_size, Lookahead devices) {
  constexpr int64_t kSamplesPerThread = 4;
  const int64_t samples = kSamplesPerThread * threads + devices.samples;
  return std::max(divide_up(samples, batch_size), 2 + devices.batches);
}

size_t Prefetcher::depth() const {
  if (is_on_demand_) return 0;
  if (options_.depth) return *options_.depth;
  return default_depth_ +
         runtime_.executors().first().batches_ahead(options_.sharding.batch_size, sample_bytes_);
}

void Prefetcher::report_shortage() const {
  const auto& executors = runtime_.executors().all();
  if (executors.empty()) return;
  const auto ready = std::ranges::find_if_not(jobs_, &EpochBatchJob::done) - jobs_.begin();
  for (const auto& executor : executors) executor->note_shortage(2 * ready < std::ssize(jobs_));
}

std::shared_ptr<EpochBatchJob> Prefetcher::front(const Progress& progress) {
  if (!jobs_.empty() && jobs_.front()->slice().before != progress) clear();
  if (jobs_.empty() && !push(progress)) return nullptr;
  if (jobs_.front()->is_fetching() && runtime_.scheduler()->is_starving()) {
    measure_samples();
    ReadAhead& reads = *runtime_.context()->read_ahead;
    reads.add_reads();
    const bool is_adaptive = !options_.depth && !is_on_demand_ && !is_blocked_;
    if (is_adaptive && jobs_.size() >= depth()) reads.go_deeper(sample_bytes_);
  }
  const bool is_held_up =
      !jobs_.front()->done() && may_go_deeper() && runtime_.scheduler()->is_starving();
  fill(is_held_up ? std::max(jobs_.size() + 1, depth()) : depth());
  if (!jobs_.front()->done()) report_shortage();
  return jobs_.front();
}

bool Prefetcher::may_go_deeper() const {
  if (options_.depth || threads() == 1 || is_on_demand_ || is_blocked_ || jobs_.empty()) {
    return false;
  }
  // Executors and fetchers ask for the depth that they need through `batches_ahead`.
  if (std::ranges::any_of(runtime_.executors().all(), &Executor::is_in_use) ||
      runtime_.context()->read_ahead->uses_fetchers()) {
    return false;
  }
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

// All finished batches count, so that the depth falls as soon as larger samples take up memory.
void Prefetcher::measure_samples() {
  int64_t bytes = 0;
  int64_t samples = 0;
  for (const auto& job : jobs_) {
    if (!job->done() || job->bytes() == 0) continue;
    bytes += job->bytes();
    samples += job->size();
  }
  if (samples > 0) sample_bytes_ = bytes / samples;
}

void Prefetcher::pop() {
  measure_samples();
  // Fill first, so that an interrupt while a sampler draws the next order loses no batch.
  fill(depth() + 1);
  supplier_->note_delivery(jobs_.front()->slice());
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
  if (jobs_.empty() && supplier_->is_waiting()) return supplier_->describe_wait();
  const auto& executors = runtime_.executors().all();
  for (auto executor = executors.rbegin(); executor != executors.rend(); ++executor) {
    if (std::string cause = (*executor)->describe_stall(); !cause.empty()) return cause;
  }
  return "the threads are busy with a cancelled batch";
}

void Prefetcher::clear() {
  for (const auto& job : jobs_) job->cancel();
  jobs_.clear();
}

bool Prefetcher::push(const Progress& progress) {
  has_failed_ = false;
  std::shared_ptr<EpochBatchJob> job = supplier_->make(progress, is_on_demand_);
  is_blocked_ = !job;
  if (job) runtime_.submit(jobs_.emplace_back(std::move(job)));
  return !is_blocked_;
}

void Prefetcher::fill(size_t depth) {
  while (jobs_.size() < depth && !has_failed_) {
    const BatchSlice& last = jobs_.back()->slice();
    is_blocked_ = !options_.crosses_epochs && last.after.epoch != last.before.epoch;
    try {
      if (is_blocked_ || !push(last.after)) return;
    } catch (const Error&) {
      // The earlier batches are delivered first. This one is tried again when it is asked for.
      has_failed_ = is_blocked_ = true;
    }
  }
}

}  // namespace feedline
