// The half of Engine that reports on the loader and changes nothing.

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"
#include "loader/engine.h"
#include "order/world.h"

namespace feedline {
namespace {

std::string explain_sampler(const Settings& settings,
                            const std::optional<FittedSampler>& sampling) {
  if (!settings.sampler_object || !sampling) return "";
  std::string text = fmt::format("sampler: {}, {} positions an epoch\n",
                                 settings.sampler_object->implementation().type(), sampling->size);
  for (const Bucket& bucket : sampling->batching.buckets) {
    text += fmt::format("  a bucket of {} samples, in batches of {}\n", bucket.positions.size,
                        std::min(settings.batch_size, bucket.batch_limit));
  }
  return text;
}

std::string explain_places(const Pipeline& pipeline, const Devices& devices) {
  std::string text;
  for (size_t number = 0; number < pipeline.segments().size() && !devices.empty(); ++number) {
    const Sequence::Segment& segment = pipeline.segments()[number];
    const bool comes_back = devices.of_leg(number) != nullptr;
    const std::string_view elsewhere = segment.place ? segment.place->name() : "the CPU";
    text += fmt::format("steps {} to {}: on {}{}\n", segment.begin + 1, segment.end,
                        devices.is_on_gpu(number) ? "the GPU" : elsewhere,
                        comes_back ? ", and then back" : "");
  }
  return text;
}

}  // namespace

std::string Engine::describe_stall(const std::vector<pthread_t>& suspects) const {
  const Lock lock(mutex_);
  return prefetcher_ && !process_.forked() ? prefetcher_->describe_stall(suspects) : "it is closed";
}

std::string Engine::explain() const {
  const Lock lock(mutex_);
  const World world = sharding().world;
  const int threads = settings_.threads ? *settings_.threads : default_threads();
  return fmt::format(
      "source: {} samples\n{}{}batches: {} samples, as rank {} of {}, on {}\n"
      "workers: {} threads with {} kernels, {} batches ahead\nJPEG index: {}\n{}{}",
      pipeline_.source().size(), explain_sampler(settings_, orders_.sampling()),
      pipeline_.explain() + explain_places(pipeline_, devices_), settings_.batch_size, world.rank,
      world.size, settings_.device, threads, cpu::vector_target(),
      settings_.prefetch.value_or(
          Prefetcher::default_depth(threads, settings_.batch_size, devices_)),
      indexes_->describe(), cache_plan_ ? cache_plan_->describe() : "",
      settings_.share.empty() ? "" : fmt::format("shared as: {}\n", settings_.share));
}

std::vector<std::string> Engine::problems() const {
  const Lock lock(mutex_);
  if (!prefetcher_ || process_.forked()) return {};
  std::vector<std::string> problems = reader_->problems();
  if (const auto warning =
          cache_plan_ ? cache_plan_->warning(prefetcher_->world()) : std::nullopt) {
    problems.push_back(*warning);
  }
  if (const std::string cause = prefetcher_->sharing_problem(); !cause.empty()) {
    problems.push_back("Loader: it shares no batch, since " + cause);
  }
  return problems;
}

std::string Engine::index_problem() const {
  const Lock lock(mutex_);
  return indexes_->problem();
}

Value Engine::statistics() const {
  const Lock lock(mutex_);
  int threads = settings_.threads.value_or(0);
  if (threads == 0) threads = prefetcher_ ? prefetcher_->threads() : default_threads();
  Dict counts{{"batches", totals_.batches},
              {"samples", totals_.samples},
              {"errors", totals_.failures},
              {"offloaded", totals_.counts.offloaded},
              {"fallbacks", totals_.counts.fallbacks},
              {"threads", threads},
              {"fetch_threads", read_ahead_ ? read_ahead_->fetchers() : 0},
              {"read_bytes", totals_.counts.read_bytes},
              {"cache_hits", totals_.counts.cache_hits},
              {"cache_misses", totals_.counts.cache_misses},
              {"shared_batches", totals_.counts.shared_batches},
              {"sharing_jobs", prefetcher_ ? prefetcher_->sharing_jobs() : 0},
              {"index_hits", indexes_->hits()},
              {"index_misses", indexes_->misses()},
              {"index_added", indexes_->added()},
              {"wait_seconds", std::chrono::duration<double>(totals_.waited).count()},
              {"read_seconds", busy_->seconds(Activity::kRead)},
              {"fetch_seconds", busy_->seconds(Activity::kFetch)},
              {"operator_seconds", busy_->seconds(Activity::kOperators)},
              {"pixel_seconds", busy_->seconds(Activity::kPixels)},
              {"batch_seconds", busy_->seconds(Activity::kBatch)}};
  if (relay_ && !process_.forked()) {
    counts.emplace_back("remote_samples", totals_.counts.remote_samples);
    std::ranges::copy(relay_->statistics(), std::back_inserter(counts));
  }
  const bool is_open = !devices_.empty() && !process_.forked();
  std::ranges::copy(is_open ? devices_.statistics() : last_device_statistics_,
                    std::back_inserter(counts));
  return counts;
}

std::vector<DataError> Engine::bad_samples() const {
  const Lock lock(mutex_);
  std::vector<DataError> errors;
  errors.reserve(totals_.bad_samples.size());
  for (const auto& [index, error] : totals_.bad_samples) errors.push_back(error);
  return errors;
}

}  // namespace feedline
