#include "runtime/stream_samples.h"

#include <algorithm>

#include "core/fail.h"

namespace feedline {
namespace {

constexpr int64_t kChunkSize = 64;
// This bounds the memory of samples that wait for a Filter which keeps few.
constexpr double kMostInChunks = 1024;
constexpr size_t kMostErrorsWithoutSample = 1000;
// A rank's share of a small stream may have no sample to keep in many passes.
constexpr int64_t kPassesWithoutSamplePerRank = 32;

}  // namespace

void StreamSamples::Errors::append(Errors more) {
  std::ranges::move(more.samples, std::back_inserter(samples));
  std::ranges::move(more.shards, std::back_inserter(shards));
}

StreamSamples::StreamSamples(Runtime& runtime, int64_t seed, const StreamReader::Options& options,
                             StreamPosition position)
    : runtime_(runtime),
      seed_(seed),
      reader_(std::static_pointer_cast<const Stream>(runtime.context()->pipeline.shared_source()),
              options, std::move(position)) {}

StreamSamples::~StreamSamples() {
  for (const Chunk& chunk : chunks_) chunk.job->cancel();
}

// A sample's draws are keyed by its pass and index, and so are the same on whichever rank it comes.
std::optional<StreamSamples::Entry> StreamSamples::read() {
  std::optional<StreamReader::Item> item = reader_.next();
  if (!item) return std::nullopt;
  StreamSample& sample = item->sample;
  const DrawKey key{seed_, static_cast<uint64_t>(sample.pass), static_cast<uint64_t>(sample.index)};
  return Entry{{key, sample.index,
                [load = std::move(sample.load)] { return PartialSample{make_lazy(load())}; }},
               std::move(item->after),
               item->ends_pass,
               {.samples = {}, .shards = std::move(sample.damage)}};
}

void StreamSamples::push(Entry entry) {
  dropped_errors_.append(std::move(entry.errors));
  entry.errors = std::exchange(dropped_errors_, {});
  if (entry.item.payload) {
    ++samples_;
    passes_without_sample_ = 0;
  }
  pass_ends_ += entry.ends_pass ? 1 : 0;
  entries_.push_back(std::move(entry));
}

StreamSamples::Entry StreamSamples::pop() {
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  samples_ -= entry.item.payload ? 1 : 0;
  pass_ends_ -= entry.ends_pass ? 1 : 0;
  return entry;
}

void StreamSamples::drop(Entry entry) {
  dropped_errors_.append(std::exchange(entry.errors, {}));
  const std::vector<DataError>& bad = dropped_errors_.samples;
  const int ranks = entry.after.world.size;
  const bool is_hopeless =
      entry.ends_pass &&
      ++passes_without_sample_ > (ranks == 1 ? 1 : kPassesWithoutSamplePerRank * ranks);
  if (!bad.empty() && (is_hopeless || bad.size() >= kMostErrorsWithoutSample)) {
    throw DataError(bad.front());
  }
  if (is_hopeless) throw ConfigError("Filter: it keeps no sample of a whole pass over the stream");
  if (entry.ends_pass) push(std::move(entry));
}

void StreamSamples::collect_chunks() {
  constexpr double kSamplesInAverage = 256;
  for (; !chunks_.empty() && chunks_.front().job->done(); chunks_.pop_front()) {
    Chunk& chunk = chunks_.front();
    std::vector<FilterJob::Outcome> outcomes = chunk.job->take_outcomes();
    for (size_t i = 0; i < outcomes.size(); ++i) {
      auto& [sample, error] = outcomes[i];
      Entry& entry = chunk.entries[i];
      --samples_in_chunks_;
      pass_ends_in_chunks_ -= entry.ends_pass ? 1 : 0;
      kept_fraction_ += ((sample ? 1 : 0) - kept_fraction_) / kSamplesInAverage;
      if (error) entry.errors.samples.push_back(std::move(*error));
      if (sample) {
        entry.item.payload = [kept = std::make_shared<PartialSample>(std::move(*sample))] {
          return *kept;
        };
        push(std::move(entry));
      } else {
        drop(std::move(entry));
      }
    }
  }
}

// Without `spare`, it starts only samples that are sure to be needed.
void StreamSamples::start_chunks(int64_t needed, int64_t spare, bool stops_at_pass) {
  const auto missing = static_cast<double>(needed + spare - samples_);
  const double wanted = std::min(spare > 0 ? missing / std::max(kept_fraction_, 1e-3) : missing,
                                 std::max(missing, kMostInChunks));
  for (bool has_more = true; has_more;) {
    Chunk chunk;
    std::vector<WorkItem> items;
    while (std::ssize(items) < kChunkSize) {
      const bool is_wanted = static_cast<double>(samples_in_chunks_) < wanted &&
                             !(stops_at_pass && pass_ends_ + pass_ends_in_chunks_ > 0);
      std::optional<Entry> entry = is_wanted ? read() : std::nullopt;
      if (!entry) break;
      ++samples_in_chunks_;
      pass_ends_in_chunks_ += entry->ends_pass ? 1 : 0;
      items.push_back({entry->item.key, entry->item.index, std::exchange(entry->item.payload, {})});
      chunk.entries.push_back(std::move(*entry));
    }
    has_more = std::ssize(items) == kChunkSize;
    if (items.empty()) return;
    chunk.job = std::make_shared<FilterJob>(runtime_.context(), std::move(items));
    runtime_.submit(chunks_.emplace_back(std::move(chunk)).job);
  }
}

bool StreamSamples::gather(int64_t needed, int64_t spare, bool stops_at_pass) {
  const auto has_enough = [&] { return samples_ >= needed || (stops_at_pass && pass_ends_ > 0); };
  if (runtime_.context()->pipeline.filtered_steps() > 0) {
    collect_chunks();
    start_chunks(needed, spare, stops_at_pass);
    return has_enough();
  }
  while (!has_enough()) {
    std::optional<Entry> entry = read();
    if (!entry) return false;
    push(std::move(*entry));
  }
  return true;
}

BatchSupplier::Waiter StreamSamples::waiter() const {
  if (chunks_.empty()) return reader_.awaited().waiter();
  return [scheduler = runtime_.scheduler(), job = chunks_.front().job](Clock::duration timeout) {
    scheduler->wait(*job, false, timeout);
  };
}

std::string StreamSamples::describe_wait() const {
  for (const Chunk& chunk : chunks_) {
    if (std::string work = chunk.job->describe_work(std::nullopt); !work.empty()) return work;
  }
  return chunks_.empty() ? reader_.awaited().awaited_shard() + " is being read"
                         : "Filter has kept too few samples";
}

}  // namespace feedline
