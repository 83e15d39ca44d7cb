#include "runtime/stream_samples.h"

#include <algorithm>

#include "core/fail.h"

namespace feedline {
namespace {

constexpr int64_t kChunkSize = 64;
// This bounds the memory of samples that wait for a Filter which keeps few.
constexpr int64_t kMostBytesInChunks = 256 << 20;
// Only a batch reports bad samples, so a long run of them with no batch must end in another way.
constexpr int64_t kErrorsWithoutSampleAlwaysAllowed = 1000;

}  // namespace

void StreamSamples::Errors::append(Errors more) {
  std::ranges::move(more.samples, std::back_inserter(samples));
  std::ranges::move(more.shards, std::back_inserter(shards));
}

StreamSamples::~StreamSamples() {
  for (const Chunk& chunk : chunks_) chunk.job->cancel();
}

// A sample's draws are keyed by its pass and index, and so are the same on whichever rank it comes.
std::optional<StreamSamples::Entry> StreamSamples::read() {
  if (read_failure_) return std::nullopt;
  std::optional<StreamReader::Item> item;
  try {
    if (!reader_) {
      const SourcePtr& source = runtime_.context()->pipeline.shared_source();
      reader_ = std::make_unique<StreamReader>(std::static_pointer_cast<const Stream>(source),
                                               options_.reading, last_read_);
    }
    item = reader_->next();
  } catch (...) {
    read_failure_ = std::current_exception();  // The samples before it are delivered first.
    reader_ = nullptr;
  }
  if (!item) return std::nullopt;
  last_read_ = item->after;
  StreamSample& sample = item->sample;
  const DrawKey key{static_cast<uint64_t>(options_.seed), static_cast<uint64_t>(sample.pass),
                    static_cast<uint64_t>(sample.index)};
  return Entry{{key, sample.index,
                [load = std::move(sample.load)] { return PartialSample{make_lazy(load())}; }},
               std::move(item->after),
               item->ends_pass,
               sample.bytes,
               item->part,
               {.samples = {}, .shards = std::move(sample.damage)}};
}

void StreamSamples::count(const Entry& entry, int change) {
  samples_ += entry.item.payload ? change : 0;
  pass_ends_ += entry.ends_pass ? change : 0;
}

void StreamSamples::push(Entry entry) {
  dropped_errors_.append(std::move(entry.errors));
  entry.errors = std::exchange(dropped_errors_, {});
  if (entry.item.payload) passes_without_sample_ = 0;
  count(entries_.emplace_back(std::move(entry)), 1);
}

const StreamSamples::Entry& StreamSamples::pop() {
  count(popped_.emplace_back(std::move(entries_.front())), -1);
  entries_.pop_front();
  return popped_.back();
}

bool StreamSamples::rewind(const StreamPosition& position) {
  const auto found = std::ranges::find(popped_, position, &Entry::after);
  if (is_broken_ || (found == popped_.end() && position != before_popped_)) return false;
  const auto earlier = found == popped_.end() ? 0 : found - popped_.begin() + 1;
  for (; std::ssize(popped_) > earlier; popped_.pop_back()) {
    count(entries_.emplace_front(std::move(popped_.back())), 1);
  }
  return true;
}

void StreamSamples::release(const StreamPosition& position) {
  for (; !popped_.empty() && before_popped_.draws < position.draws; popped_.pop_front()) {
    before_popped_ = std::move(popped_.front().after);
  }
}

void StreamSamples::drop(Entry entry) {
  dropped_errors_.append(std::exchange(entry.errors, {}));
  const std::vector<DataError>& bad = dropped_errors_.samples;
  const bool is_hopeless =
      entry.ends_pass && ++passes_without_sample_ > most_empty_passes(entry.after.world);
  if (is_hopeless && !bad.empty()) throw DataError(bad.front());
  const auto read = static_cast<double>(std::min(entry.after.draws, kMostSamplesInErrorRate));
  if (std::ssize(bad) > std::max(kErrorsWithoutSampleAlwaysAllowed,
                                 static_cast<int64_t>(options_.max_error_rate * read))) {
    throw DataError(bad.front().index(), bad.front().sample(),
                    fmt::format("{} (and {} more samples were bad before Filter kept one; mend the "
                                "data, or pass on_error=\"replace\" with a higher max_error_rate)",
                                bad.front().reason(), bad.size() - 1));
  }
  if (is_hopeless) throw ConfigError("Filter: it keeps no sample of a whole pass over the stream");
  if (entry.ends_pass) push(std::move(entry));
}

void StreamSamples::collect_chunks() {
  constexpr double kSamplesInAverage = 256;
  for (; !chunks_.empty() && chunks_.front().job->done(); chunks_.pop_front()) {
    Chunk& chunk = chunks_.front();
    bytes_in_chunks_ -= chunk.bytes;
    std::vector<FilterJob::Outcome> outcomes = chunk.job->take_outcomes();
    for (size_t i = 0; i < outcomes.size(); ++i) {
      auto& [sample, error] = outcomes[i];
      Entry& entry = chunk.entries[i];
      --samples_in_chunks_;
      pass_ends_in_chunks_ -= entry.ends_pass ? 1 : 0;
      kept_fraction_ += ((sample ? 1 : 0) - kept_fraction_) / kSamplesInAverage;
      int64_t& dropped = dropped_by_part_[entry.part];
      dropped = sample || dropped < 0 ? -1 : dropped + 1;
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

// Without `demand.ahead`, it starts only samples that are sure to be needed.
void StreamSamples::start_chunks(const Demand& demand) {
  const int64_t missing = demand.needed + demand.ahead - samples_;
  const double scale = demand.ahead > 0 ? 1 / std::max(kept_fraction_, 1e-3) : 1;
  const int64_t wanted =
      std::min(static_cast<int64_t>(static_cast<double>(missing) * scale), demand.most - samples_);
  const auto is_wanted = [&] {
    return samples_in_chunks_ < wanted &&
           (samples_in_chunks_ < missing || bytes_in_chunks_ < kMostBytesInChunks) &&
           !(demand.stops_at_pass && pass_ends_ + pass_ends_in_chunks_ > 0);
  };
  for (bool has_more = true; has_more;) {
    Chunk chunk;
    std::vector<WorkItem> items;
    while (std::ssize(items) < kChunkSize) {
      std::optional<Entry> entry = is_wanted() ? read() : std::nullopt;
      if (!entry) break;
      ++samples_in_chunks_;
      chunk.bytes += entry->bytes;
      bytes_in_chunks_ += entry->bytes;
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

bool StreamSamples::gather(const Demand& demand) {
  const auto has_enough = [&] {
    return samples_ >= demand.needed || (demand.stops_at_pass && pass_ends_ > 0);
  };
  if (runtime_.context()->pipeline.filtered_steps() > 0) {
    is_broken_ = true;  // It stays so if this throws in the middle of a chunk.
    collect_chunks();
    start_chunks(demand);
    is_broken_ = false;
  } else {
    while (!has_enough()) {
      std::optional<Entry> entry = read();
      if (!entry) break;
      push(std::move(*entry));
    }
  }
  if (has_enough()) return true;
  if (read_failure_ && chunks_.empty()) std::rethrow_exception(std::exchange(read_failure_, {}));
  return false;
}

std::vector<size_t> StreamSamples::parts_filtered_out() const {
  constexpr int64_t kManySamples = 200;
  std::vector<size_t> parts;
  for (size_t part = 0; part < dropped_by_part_.size(); ++part) {
    if (dropped_by_part_[part] >= kManySamples) parts.push_back(part);
  }
  return parts;
}

BatchSupplier::Waiter StreamSamples::waiter() const {
  if (chunks_.empty()) return reader_->awaited().waiter();
  return [scheduler = runtime_.scheduler(), job = chunks_.front().job](Clock::duration timeout) {
    scheduler->wait(*job, false, timeout);
  };
}

std::string StreamSamples::describe_wait() const {
  for (const Chunk& chunk : chunks_) {
    if (std::string work = chunk.job->describe_work(std::nullopt); !work.empty()) return work;
  }
  return chunks_.empty() ? reader_->awaited().awaited_shard() + " is being read"
                         : "Filter has kept too few samples";
}

}  // namespace feedline
