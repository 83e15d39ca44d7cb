#include "runtime/stream_batches.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "core/geometry.h"
#include "core/hash.h"
#include "core/permutation.h"
#include "runtime/stream_samples.h"
#include "sources/mix.h"

namespace feedline {
namespace {

// Substitutes come from the batch and from this many samples after it. Earlier samples would be
// missing after a resume.
constexpr int64_t kSpareSamples = 16;
constexpr size_t kDamagedShardsAlwaysAllowed = 10;
constexpr size_t kFewestShardsThatAreTooMany = 3;
constexpr int64_t kFewestShardsInErrorRate = 1000;
// It is unknown how many samples a batch takes through a Filter, so this much is read ahead.
constexpr int64_t kBytesAheadOfFilter = 128 << 20;

class StreamBatchJob final : public EpochBatchJob {
 public:
  /// `items` has the batch's samples, and then any others that may stand in.
  StreamBatchJob(std::shared_ptr<const PipelineContext> context, BatchSlice slice,
                 const BatchSupplier::Options& options, std::vector<WorkItem> items)
      : EpochBatchJob(std::move(context), std::move(slice), options.on_error, options.buffers),
        items_(std::move(items)) {}

  using BatchJob::report;

  int64_t samples_read() const override {
    return slice().after.stream->draws - (slice().before.stream ? slice().before.stream->draws : 0);
  }

  WorkItem item(int64_t slot) const override {
    WorkItem result = items_[slot % items_.size()];
    if (slot >= slice().samples) result.key.position = mix_bits(result.key.position) + slot;
    return result;
  }

 private:
  WorkItem substitute_item(int64_t slot, int attempt) const override {
    static const uint64_t kStream = hash("substitute");
    const DrawKey key = item(slot).key;
    const Random random(key.seed, kStream, key.epoch, key.position);
    // The samples after the batch come first, so that the batch seldom holds one sample twice.
    const int64_t own = slice().samples;
    const int64_t later = std::ssize(items_) - own;
    const int64_t turn = attempt % std::ssize(items_);
    WorkItem result = items_[turn < later ? own + Permutation(later, random)[turn]
                                          : Permutation(own, random)[turn - later]];
    result.key = key;
    return result;
  }

  std::vector<WorkItem> items_;
};

class StreamBatches final : public BatchSupplier {
 public:
  StreamBatches(Runtime& runtime, const Settings& settings, Options options)
      : runtime_(runtime),
        settings_(settings),
        options_(std::move(options)),
        stream_(*as_stream(runtime.context()->pipeline.source())) {}

  std::shared_ptr<EpochBatchJob> make(const Progress& progress, bool on_demand) override {
    is_waiting_ = false;
    try {
      if (has_failed_ || !samples_ || progress != next_) start_at(progress);
      return settings_.epoch_size ? make_in_sized_epoch(on_demand) : make_in_pass(on_demand);
    } catch (...) {
      has_failed_ = true;
      is_waiting_ = false;
      throw;
    }
  }

  bool is_waiting() const override { return is_waiting_; }
  Waiter waiter() const override { return samples_->waiter(); }
  std::string describe_wait() const override { return samples_->describe_wait(); }

  std::vector<std::string> problems() const override {
    const std::vector<StreamPart> parts = stream_.parts();
    if (!samples_ || parts.size() == 1) return {};
    std::vector<std::string> problems;
    for (const size_t part : samples_->parts_filtered_out()) {
      problems.push_back(fmt::format("Filter: it has kept no sample so far of the source with {}",
                                     stream_.shard_name(parts[part].first_shard)));
    }
    return problems;
  }

  void note_delivery(const BatchSlice& slice) override {
    if (samples_ && slice.before.stream) samples_->release(*slice.before.stream);
  }

 private:
  void start_at(const Progress& progress) {
    const World world = options_.sharding.world;
    if (progress.stream && progress.stream->world != world) {
      fail<ConfigError>(
          "Loader: the stream has got here as rank {} of {}, and cannot go on as rank {} of {}; "
          "give load_state_dict a list of all ranks' states once the ranks are known",
          progress.stream->world.rank, progress.stream->world.size, world.rank, world.size);
    }
    if (world.size > 1 && !settings_.epoch_size) throw ConfigError(kRanksNeedEpochSize);
    if (!progress.stream &&
        (!pass_start_ || pass_start_->parts.front().finished_passes() != progress.epoch)) {
      pass_start_ = std::make_shared<const StreamPosition>(
          start_of_pass(stream_, progress.epoch, world, settings_.epoch_size.has_value()));
    }
    const StreamPosition& position = progress.stream ? *progress.stream : *pass_start_;
    if (!samples_ || !samples_->rewind(position)) {
      samples_ = nullptr;
      samples_ = std::make_unique<StreamSamples>(runtime_, sample_options(), position);
    }
    next_ = progress;
    has_failed_ = false;
  }

  StreamSamples::Options sample_options() const {
    const auto seed = settings_.shuffle ? std::optional<uint64_t>(options_.seed) : std::nullopt;
    return {
        .reading = {.seed = seed,
                    .shuffle_buffer = settings_.shuffle_buffer,
                    .burst = std::max<int64_t>(2 * batch_size(), 256),
                    .burst_bytes = pipeline().filtered_steps() > 0 ? kBytesAheadOfFilter : 0},
        .seed = options_.seed,
        .max_error_rate = options_.on_error == OnError::kReplace ? settings_.max_error_rate : 0};
  }

  const Pipeline& pipeline() const { return runtime_.context()->pipeline; }
  // The program may change its own steps between epochs, so they must not run for the next one.
  bool may_filter_next_epoch() const {
    return pipeline().filtered_steps() == 0 || pipeline().is_pure();
  }
  int64_t batch_size() const { return options_.sharding.batch_size; }
  int64_t spare_samples() const {
    return options_.on_error == OnError::kReplace ? kSpareSamples : 0;
  }

  int64_t samples_ahead(bool on_demand) const { return on_demand ? 0 : batch_size(); }

  bool gather(const StreamSamples::Demand& demand) {
    is_waiting_ = !samples_->gather(demand);
    return !is_waiting_;
  }

  std::shared_ptr<EpochBatchJob> make_in_sized_epoch(bool on_demand) {
    const Order positions(settings_.epoch_size.value_or(0), false, 0, 0);
    std::optional<BatchSlice> slice = options_.sharding.slice_at(next_, positions);
    if (!slice) return nullptr;
    // A batch of nothing but padding repeats a later sample.
    const int64_t spare = std::max<int64_t>(spare_samples(), slice->samples == 0 ? 1 : 0);
    StreamSamples::Demand demand{slice->samples + spare, samples_ahead(on_demand)};
    if (!may_filter_next_epoch()) {
      const int64_t left = (positions.size() - next_.position) / options_.sharding.world.size;
      demand.most = std::max(demand.needed, left - batch_size());
    }
    if (!gather(demand)) return nullptr;
    return take(std::move(*slice), spare, false);
  }

  std::shared_ptr<EpochBatchJob> make_in_pass(bool on_demand) {
    const Last last = options_.sharding.last;
    const int64_t smallest = last == Last::kDrop ? batch_size() : 1;
    // It must look past the batch, to know whether that is the epoch's last.
    if (!gather({.needed = batch_size() + smallest,
                 .ahead = samples_ahead(on_demand),
                 .stops_at_pass = true})) {
      return nullptr;
    }
    int64_t left = 0;
    for (const StreamSamples::Entry& entry : samples_->entries()) {
      left += entry.item.payload ? 1 : 0;
      if (entry.ends_pass || left == batch_size() + smallest) break;
    }
    if (left < smallest) {
      if (next_.position == 0) raise_first_error_of_pass();
      return nullptr;
    }
    const int64_t count = std::min(left, batch_size());
    if (spare_samples() > 0 &&
        !gather({.needed = count + spare_samples(), .stops_at_pass = !may_filter_next_epoch()})) {
      return nullptr;
    }
    const bool is_last = left - count < smallest;
    return take({.before = next_,
                 .after = is_last ? Progress(next_.epoch + 1)
                                  : Progress(next_.epoch, next_.position + count),
                 .samples = count,
                 .padding = last == Last::kPad ? batch_size() - count : 0,
                 .full_size = batch_size(),
                 .pool = {0, batch_size()}},
                spare_samples(), is_last);
  }

  // Errors are reported by batches, so a pass without a batch would otherwise hide their cause.
  void raise_first_error_of_pass() const {
    for (const StreamSamples::Entry& entry : samples_->entries()) {
      if (!entry.errors.shards.empty()) throw DataError(entry.errors.shards.front());
      if (!entry.errors.samples.empty()) throw DataError(entry.errors.samples.front());
      if (entry.ends_pass) return;
    }
  }

  // Makes the job for `slice`. With `ends_pass`, it drops what the pass has after the batch.
  std::shared_ptr<EpochBatchJob> take(BatchSlice slice, int64_t spare, bool ends_pass) {
    std::vector<WorkItem> items;
    for (const StreamSamples::Entry& entry : samples_->entries()) {
      if (std::ssize(items) == slice.samples + spare) break;
      if (entry.item.payload) items.push_back(entry.item);
    }
    StreamSamples::Errors errors;
    const StreamPosition* after = nullptr;
    for (int64_t left = slice.samples; left > 0 || ends_pass;) {
      const StreamSamples::Entry& entry = samples_->pop();
      left -= entry.item.payload ? 1 : 0;
      ends_pass = ends_pass && !entry.ends_pass;
      errors.append(entry.errors);
      after = &entry.after;
    }
    slice.after.stream = after != nullptr ? std::make_shared<const StreamPosition>(*after)
                         : next_.stream   ? next_.stream
                                          : pass_start_;
    next_ = slice.after;
    const auto job = std::make_shared<StreamBatchJob>(runtime_.context(), std::move(slice),
                                                      options_, std::move(items));
    const bool raises = options_.on_error == OnError::kRaise;
    for (const DataError& error : errors.shards) {
      const std::string excess = raises ? "" : count_damage(error);
      job->report({error.index(), error.sample(), error.reason() + excess},
                  raises || !excess.empty());
    }
    for (const DataError& error : errors.samples) job->report(error, raises);
    return job;
  }

  // A lost shard is one error however many samples it had, so shards have a rate of their own.
  // Returns the end of a message if that is too high.
  std::string count_damage(const DataError& error) {
    const int64_t shard = error.index() >> Stream::kNumberBits;
    damaged_.insert(shard);
    // Each source of a Mix counts by itself, since a small one may have a large weight.
    const std::vector<StreamPart> parts = stream_.parts();
    const auto part = std::ranges::upper_bound(parts, shard, {}, &StreamPart::first_shard) - 1;
    const auto count =
        static_cast<size_t>(std::distance(damaged_.lower_bound(part->first_shard),
                                          damaged_.lower_bound(part->first_shard + part->shards)));
    const ShardQueue& queue = next_.stream->parts[part - parts.begin()].state->queue;
    const int64_t per_pass = ShardOrder{*part, options_.sharding.world, {}}.slices_per_pass();
    const int64_t opened = queue.pass * per_pass + queue.opened;
    const int64_t seen =
        std::min(part->shards, std::max(opened, std::min(per_pass, kFewestShardsInErrorRate)));
    const double rate = static_cast<double>(count) / static_cast<double>(seen);
    const bool are_many =
        count > kDamagedShardsAlwaysAllowed || (count >= kFewestShardsThatAreTooMany && rate > 0.5);
    if (!are_many || std::min(rate, 1.0) <= settings_.max_error_rate) return "";
    return fmt::format(
        " (and {} shards are missing or damaged, which is too many to go on without; mend the "
        "data, or raise max_error_rate from {})",
        count, settings_.max_error_rate);
  }

  static constexpr const char* kRanksNeedEpochSize =
      "Loader: with several ranks a stream needs epoch_size=, the number of samples in an epoch "
      "for all ranks together, so that they take equal steps. To read the whole stream on this "
      "rank, pass world_size=1";

  Runtime& runtime_;
  const Settings& settings_;
  const Options options_;
  const Stream& stream_;
  /// The start of the pass at which reading last began. `rewind` recognizes only this very object.
  std::shared_ptr<const StreamPosition> pass_start_;
  std::unique_ptr<StreamSamples> samples_;
  /// The progress at which `samples_` stands.
  Progress next_;
  bool is_waiting_ = false;
  bool has_failed_ = false;
  std::set<int64_t> damaged_;
};

}  // namespace

void check_stream_settings(const Pipeline& pipeline, const Settings& settings) {
  const bool is_stream = as_stream(pipeline.source()) != nullptr;
  const bool has_sampler = settings.sampler || settings.sampler_function || settings.sampler_object;
  if (has_sampler && mixed_sources(pipeline.source()) != nullptr) {
    throw ConfigError("Loader: a Mix decides the order by itself; leave out sampler=");
  }
  if (has_sampler && settings.epoch_size && !is_stream) {
    throw ConfigError("Loader: a sampler decides the epoch's size; leave out epoch_size=");
  }
  if (settings.shuffle_buffer && !is_stream) {
    throw ConfigError(
        "Loader: shuffle_buffer is for streams, and shuffle=True mixes all of this source; leave "
        "it out");
  }
  if (settings.shuffle_buffer && !settings.shuffle) {
    throw ConfigError("Loader: shuffle_buffer needs shuffle=True");
  }
  if (has_sampler && is_stream) require_numbered("Loader: sampler", pipeline.source());
  if (settings.cache && is_stream) require_numbered("Loader: cache", pipeline.source());
  if (!settings.share.empty() && is_stream) require_numbered("Loader: share", pipeline.source());
  if (pipeline.split() && is_stream) {
    require_numbered(fmt::format("On({})", pipeline.split()->place->name()), pipeline.source());
  }
}

std::unique_ptr<BatchSupplier> make_stream_batches(Runtime& runtime, const Settings& settings,
                                                   BatchSupplier::Options options) {
  return std::make_unique<StreamBatches>(runtime, settings, std::move(options));
}

}  // namespace feedline
