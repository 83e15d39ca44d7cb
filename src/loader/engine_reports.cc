// The part of Engine that reports on the loader and changes nothing.

#include <fmt/ranges.h>

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"
#include "loader/engine.h"
#include "sources/mix.h"

namespace feedline {
namespace {

std::string explain_source(const Source& source, const Settings& settings) {
  const Stream* stream = as_stream(source);
  std::string text = stream != nullptr ? fmt::format("a stream of {} shards", stream->shards())
                                       : fmt::format("{} samples", source.size());
  if (const MixedSources* mixed = mixed_sources(source)) {
    text += fmt::format(", mixed as {:.3g}", fmt::join(mixed->weights, " : "));
  }
  if (settings.epoch_size) text += fmt::format(", {} samples an epoch", *settings.epoch_size);
  return text;
}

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

void add_counts(const Dict& counts, Dict& totals) {
  for (const auto& [key, count] : counts) {
    const auto total = std::ranges::find(totals, key, &Dict::value_type::first);
    if (total == totals.end()) {
      totals.emplace_back(key, count);
    } else {
      total->second = total->second.as_int() + count.as_int();
    }
  }
}

std::string explain_segments(const ExecutorSet& executors, const Settings& settings) {
  std::string text;
  for (const SegmentPlan& plan : executors.segments()) {
    text += fmt::format("steps {} to {}: on {}{}\n", plan.segment.begin + 1, plan.segment.end,
                        plan.where, plan.offloads ? ", and then back" : "");
  }
  const bool uses_device =
      settings.device != "cpu" || std::ranges::any_of(executors.segments(), &SegmentPlan::executor);
  return uses_device ? text : "";
}

}  // namespace

std::string Engine::describe_stall(const std::vector<pthread_t>& suspects) const {
  const Lock lock(mutex_);
  return live_prefetcher() ? live_prefetcher()->describe_stall(suspects) : "it is closed";
}

std::string Engine::explain() const {
  const Lock lock(mutex_);
  const World world = sharding().world;
  // These facts never change, so a forked child may read them from its parent's runtime.
  const Runtime* runtime = process_.runtime.get();
  const int64_t depth = Prefetcher::default_depth(
      threads(), settings_.batch_size, runtime ? runtime->executors().lookahead() : Lookahead());
  return fmt::format(
      "source: {}\n{}{}batches: {} samples, as rank {} of {}, on {}\n"
      "workers: {} threads with {} kernels, {} batches ahead\nJPEG index: {}\n{}{}",
      explain_source(pipeline_.source(), settings_), explain_sampler(settings_, orders_.sampling()),
      pipeline_.explain() + (runtime ? explain_segments(runtime->executors(), settings_) : ""),
      settings_.batch_size, world.rank, world.size, settings_.device, threads(),
      cpu::vector_target(), settings_.prefetch.value_or(depth), process_.indexes->describe(),
      cache_plan_ ? cache_plan_->describe() : "",
      settings_.share.empty() ? "" : fmt::format("shared as: {}\n", settings_.share));
}

std::vector<std::string> Engine::problems() const {
  const Lock lock(mutex_);
  const Prefetcher* prefetcher = live_prefetcher();
  if (prefetcher == nullptr) return {};
  std::vector<std::string> problems = process_.runtime->context()->reader->problems();
  std::ranges::move(prefetcher->supplier().problems(), std::back_inserter(problems));
  const World world = prefetcher->options().sharding.world;
  if (const auto warning = cache_plan_ ? cache_plan_->warning(world) : std::nullopt) {
    problems.push_back(*warning);
  }
  for (const auto& executor : process_.runtime->executors().all()) {
    if (std::string problem = executor->problem(); !problem.empty()) {
      problems.push_back(std::move(problem));
    }
  }
  return problems;
}

std::string Engine::index_problem() const {
  const Lock lock(mutex_);
  return process_.indexes->problem();
}

Dict Engine::statistics_of(const Runtime& runtime) {
  Dict counts{{"fetch_threads", runtime.context()->read_ahead->threads()}};
  for (const auto& executor : runtime.executors().all()) add_counts(executor->statistics(), counts);
  return counts;
}

Value Engine::statistics() const {
  const Lock lock(mutex_);
  Dict counts{{"batches", totals_.batches},
              {"samples", totals_.samples},
              {"errors", totals_.failures},
              {"offloaded", totals_.counts.offloaded},
              {"fallbacks", totals_.counts.fallbacks},
              {"threads", threads()},
              {"fetch_threads", 0},
              {"read_bytes", totals_.counts.read_bytes},
              {"cache_hits", totals_.counts.cache_hits},
              {"cache_misses", totals_.counts.cache_misses},
              {"shared_batches", totals_.counts.supplied_batches},
              {"sharing_jobs", 0},
              {"index_hits", process_.indexes->hits()},
              {"index_misses", process_.indexes->misses()},
              {"index_added", process_.indexes->added()},
              {"wait_seconds", std::chrono::duration<double>(totals_.waited).count()},
              {"read_seconds", busy_->seconds(Activity::kRead)},
              {"fetch_seconds", busy_->seconds(Activity::kFetch)},
              {"operator_seconds", busy_->seconds(Activity::kOperators)},
              {"pixel_seconds", busy_->seconds(Activity::kPixels)},
              {"batch_seconds", busy_->seconds(Activity::kBatch)}};
  if (pipeline_.split()) counts.emplace_back("remote_samples", totals_.counts.supplied_samples);
  add_counts(live_runtime() ? statistics_of(*live_runtime()) : final_statistics_, counts);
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
