#include "prepare/survey.h"

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"
#include "core/threads/parallel.h"

namespace feedline {
namespace {

constexpr int64_t kSamplesTried = 16;
constexpr int64_t kSamplesTriedIfAllAreBad = 1024;
// Photos that are decoded and resized for training grow less. Whole decoded ones grow 5 to 20
// times.
constexpr double kWorryingGrowth = 3;
constexpr double kTrivialBytes = 1e6;

struct Trial {
  int64_t index = 0;
  double record_bytes = 0;
  SampleMaker::Made made;  ///< Without its record and its fields.
};

std::vector<Trial> try_samples(const PrepareJob& job, int64_t count) {
  const std::vector<int64_t> indices = job.spread(count);
  std::vector<Trial> trials(indices.size());
  parallel_for(std::ssize(trials), job.threads, [&](int64_t i) {
    cpu::CpuBackend backend;
    SampleMaker::Made made = job.maker.make(indices[i], backend);
    if (made.error && !job.options.keep_bad_samples) throw DataError(*made.error);
    const std::string record = std::move(made.record);
    trials[i] = {indices[i], static_cast<double>(record.size()), std::move(made)};
    trials[i].made.raw.reset();
  });
  return trials;
}

// Makes a few samples as a trial. The result is never empty.
std::vector<Trial> try_good_samples(const PrepareJob& job) {
  std::string first_error;
  for (const int64_t count : {kSamplesTried, kSamplesTriedIfAllAreBad}) {
    std::vector<Trial> trials = try_samples(job, count);
    if (const auto& error = trials.front().made.error) first_error = error->what();
    std::erase_if(trials, [](const Trial& trial) { return trial.made.error.has_value(); });
    if (!trials.empty()) return trials;
  }
  fail<DataError>("prepare: every sample that it tried is bad, such as {}", first_error);
}

std::vector<std::string> warnings_of(const PrepareJob& job, const std::vector<Trial>& trials) {
  double before = 0;
  double after = 0;
  int held_back = 0;
  for (const Trial& trial : trials) {
    before += static_cast<double>(trial.made.input_bytes);
    after += static_cast<double>(trial.made.output_bytes);
    held_back += trial.made.is_held_back ? 1 : 0;
  }
  std::vector<std::string> warnings;
  const auto count = static_cast<double>(trials.size());
  const double share = static_cast<double>(job.source.size()) / count;
  if (after >= kWorryingGrowth * before && before > 0 && after * share > kTrivialBytes) {
    warnings.push_back(fmt::format(
        "prepare: the data will grow {:.1f} times, from about {} to {}, which may move the stall "
        "to storage: 1,000 samples a second take {} a second. Shrink the samples before the first "
        "random step, as Resize or a lower sample rate does, or load them unprepared",
        after / before, describe_bytes(before * share), describe_bytes(after * share),
        describe_bytes(1000 * after / count)));
  }
  if (held_back > 0) {
    warnings.push_back(fmt::format(
        "prepare: {} of the {} samples tried are stored undecoded, since a later step decides how "
        "they are decoded: a resize after dct_scaling=True, or a crop of MP3 or Ogg",
        held_back, trials.size()));
  }
  return warnings;
}

}  // namespace

int64_t Survey::samples_per_shard(int64_t samples) const {
  // A thread writes a shard at a time, and an interruption loses those that are under way.
  constexpr double kLargestShard = 256e6;
  constexpr int64_t kEnoughShards = 128;
  constexpr int64_t kFewestSamples = 16;
  constexpr int64_t kMostSamples = 1 << 16;
  const int64_t share = std::clamp((samples - 1) / kEnoughShards + 1, kFewestSamples, kMostSamples);
  return std::clamp<int64_t>(static_cast<int64_t>(kLargestShard / record_bytes), 1, share);
}

Survey survey(const PrepareJob& job) {
  const std::vector<Trial> trials = try_good_samples(job);

  const auto count = static_cast<double>(trials.size());
  double mean = 0;
  for (const Trial& trial : trials) mean += trial.record_bytes / count;
  double variance = 0;
  for (const Trial& trial : trials) variance += std::pow(trial.record_bytes - mean, 2) / count;
  const double smallest = std::ranges::min(trials, {}, &Trial::record_bytes).record_bytes;
  const double least = std::max(mean - 3 * std::sqrt(variance / count), smallest);

  // Read on another thread, so that Ctrl-C in Python code is not taken for a bad sample.
  std::optional<Columns> columns;
  parallel_for(1, 1, [&](int64_t) {
    const int64_t index = trials.front().index;
    columns.emplace(job.source, index, job.source.read(index), job.options.columns);
  });
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the task has set it
  return {std::move(*columns), mean, least, warnings_of(job, trials)};
}

std::string describe_bytes(double bytes) {
  for (const char* unit : {"bytes", "kB", "MB", "GB", "TB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1000;
  }
  return fmt::format("{:.1f} PB", bytes);
}

}  // namespace feedline
