#include "feedline/prepare.h"

#include <atomic>

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"
#include "core/hash.h"
#include "core/threads/cpu_limits.h"
#include "core/threads/interrupt.h"
#include "core/threads/parallel.h"
#include "io/file.h"
#include "ops/map.h"
#include "ops/prefix.h"
#include "ops/step_identity.h"
#include "order/state.h"
#include "pipeline/pipeline.h"
#include "pipeline/source_identity.h"
#include "prepare/inspection.h"
#include "prepare/prepared_source.h"
#include "prepare/survey.h"
#include "prepare/unpacked_record.h"
#include "sources/mix.h"
#include "sources/records/framing.h"
#include "sources/registry.h"

namespace feedline {
namespace {

constexpr size_t kBytesWrittenAtOnce = 1 << 18;

void check_arguments(const SourcePtr& source, const std::vector<Op>& ops,
                     const PrepareOptions& options) {
  if (!source) throw ConfigError("prepare: the source is null");
  require_numbered("prepare", *source);
  if (source->size() == 0) throw ConfigError("prepare: the source has no samples");
  if (AppliedPrefix(*source)) {
    throw ConfigError(
        "prepare: the source is prepared already; give its own source, and all steps");
  }
  if (const int threads = options.threads.value_or(1); threads < 1 || threads > kMaxThreads) {
    fail<ConfigError>("prepare: threads must be from 1 to {}, got {}", kMaxThreads, threads);
  }
  const Pipeline checked(source, ops);  // Report a bad later step now, not after hours.
}

// Returns the cause and the remedy if the results of Python code must not be stored, or else "".
std::string why_not_stored(const Source& source, const std::vector<Op>& ops) {
  const std::vector<Op> steps = steps_of(ops);
  const bool stores_no_step = !steps.empty() && is_deterministic_if_pure(steps.front());
  for (std::string why : {why_impure(source), stores_no_step ? why_impure({steps.data(), 1}) : "",
                          why_unversioned(source, UserDataset::Visibility::kReading),
                          why_unversioned(Prefix(ops).steps)}) {
    if (!why.empty()) return why;
  }
  return "";
}

Manifest make_plan(const SourcePtr& source, const PrepareJob& job, const Survey& seen) {
  Manifest plan;
  plan.stream_version = kStreamVersion;
  plan.samples = source->size();
  plan.fingerprint = source->fingerprint();
  plan.classes = source->classes();
  plan.ignored = source->ignored();
  plan.columns = seen.columns.names();
  std::optional<Sample> outline = source->outline();
  if (outline && !Pipeline(source, job.prefix.steps).field_names().is_null()) {
    plan.outline = make_lazy(std::move(*outline));
  }
  plan.steps = job.maker.steps();
  plan.samples_per_shard = seen.samples_per_shard(plan.samples);
  return plan;
}

// Opens the source again from its spec. Returns null if that fails or gives other samples.
SourcePtr open_again(const Source& source) {
  try {
    const SourcePtr again = source_from_spec(with_url_versions(source.spec()));
    const bool is_alike =
        again->size() == source.size() && again->fingerprint() == source.fingerprint();
    return is_alike ? again : nullptr;
  } catch (const ConfigError&) {
    return nullptr;
  }
}

/// Makes the shards that a plan still lacks.
class ShardWriter {
 public:
  ShardWriter(const PrepareJob& job, const SetFolder& folder, const Manifest& plan,
              const Columns& columns, std::vector<std::optional<StoredShard>> shards)
      : job_(job), folder_(folder), plan_(plan), columns_(columns), shards_(std::move(shards)) {
    if (job.stamps.has_table()) reopened_ = open_again(job.source);
    if (reopened_) checker_.emplace(*reopened_);
    shards_.resize(plan.shard_count());
    for (int64_t shard = 0; shard < plan.shard_count(); ++shard) {
      if (shards_[shard]) {
        stored_ += plan.samples_in(shard);
      } else {
        lacking_.push_back(shard);
      }
    }
  }

  /// Returns all shards, including those that were kept.
  std::vector<StoredShard> run() {
    for (const int64_t shard : lacking_) folder_.remove_shard(shard);
    int64_t reported = -1;
    const auto report = [&] {
      const int64_t now = stored_;
      if (job_.options.on_progress && std::exchange(reported, now) != now) {
        job_.options.on_progress(now);
      }
    };
    report();
    const std::unique_ptr<Runtime> remote =
        job_.connect && !lacking_.empty() ? job_.connect() : nullptr;
    {
      const InterruptScope while_waiting([&, outer = InterruptScope::current()] {
        if (outer) outer();
        report();
      });
      parallel_for(std::ssize(lacking_), job_.writers,
                   [&](int64_t i) { shards_[lacking_[i]] = write(lacking_[i], remote.get()); });
    }
    report();
    std::vector<StoredShard> all;
    all.reserve(shards_.size());
    for (const auto& shard : shards_) all.push_back(shard.value_or(StoredShard()));
    return all;
  }

 private:
  StoredShard write(int64_t shard, Runtime* remote) {
    cpu::CpuBackend backend;
    PartialFile records(folder_.path() + '/' + records_name(shard));
    ShardSummary summary;
    std::string frames;
    std::string notes;
    summary.steps = plan_.steps;
    RecordSupplier samples(job_.maker, remote, plan_.first_of(shard) + plan_.samples_in(shard));
    std::deque<uint64_t> stamps;
    for (int64_t number = 0; number < plan_.samples_in(shard); ++number) {
      check_interrupt();
      if (frames.size() >= kBytesWrittenAtOnce) {
        records.append(frames);
        frames.clear();
      }
      const int64_t index = plan_.first_of(shard) + number;
      // Take the stamps before the files are read, so that a change in between is noticed later.
      for (int64_t ahead = 0; ahead < samples.about_to_read(index); ++ahead) {
        stamps.push_back(job_.stamps.of(index + ahead));
      }
      const uint64_t stamp = stamps.front();
      stamps.pop_front();
      const SampleMaker::Made made = samples.take(index, backend);
      if (made.error && !job_.options.keep_bad_samples) throw DataError(*made.error);
      Note note{job_.source.name(index),
                stamp,
                made.input,
                made.output,
                made.error.has_value(),
                columns_.cells(plan_.columns, index, made.raw ? &*made.raw : nullptr)};
      if (job_.stamps.has_table() && !(checker_ && checker_->agrees(note, index))) note.stamp = 0;
      summary.record_bytes.push_back(append(made.record, frames));
      summary.checksums += checksum_of(frames);
      summary.heads.push_back(head_of_frame(
          std::string_view(frames).substr(frames.size() - summary.record_bytes.back()),
          made.head_bytes));
      summary.note_bytes.push_back(append(note.to_record(), notes));
      summary.bad += made.error ? 1 : 0;
      summary.from_lossy += made.is_from_lossy ? 1 : 0;
      ++stored_;
    }
    records.append(frames);
    records.commit();
    return {write_index(shard, summary.to_record(), notes), summary.has_unpacked_jpegs()};
  }

  // Writes a shard's index, which marks the shard as complete, and returns its checksum.
  uint64_t write_index(int64_t shard, const std::string& summary, const std::string& notes) const {
    PartialFile index(folder_.path() + '/' + index_name(shard));
    std::string frame;
    append_frame(summary, frame);
    index.append(frame);
    index.append(notes);
    index.commit();
    return hash(summary);
  }

  // Returns the frame's size.
  static int64_t append(std::string_view record, std::string& frames) {
    const int64_t before = std::ssize(frames);
    append_frame(record, frames);
    return std::ssize(frames) - before;
  }

  const PrepareJob& job_;
  const SetFolder& folder_;
  const Manifest& plan_;
  const Columns& columns_;
  std::vector<std::optional<StoredShard>> shards_;
  SourcePtr reopened_;  ///< See `Stamps::has_table`.
  std::optional<NoteChecker> checker_;
  std::vector<int64_t> lacking_;
  std::atomic<int64_t> stored_ = 0;
};

void check_room(const SetFolder& folder, const Survey& seen, int64_t samples, bool replaces,
                std::vector<std::string>& warnings) {
  const auto room = static_cast<double>(folder.room(replaces));
  const auto count = static_cast<double>(samples);
  if (seen.record_bytes * count <= room) return;
  const std::string message =
      fmt::format("prepare: it needs about {}, but the disk of {} has {} free",
                  describe_bytes(seen.record_bytes * count), folder.path(), describe_bytes(room));
  if (seen.least_record_bytes * count > room) {
    fail<Error>("{}; make room, give another path, or make the samples smaller", message);
  }
  warnings.push_back(message);
}

void make(const SourcePtr& source, const PrepareJob& job, const SetFolder& folder,
          Inspection found) {
  const auto is_kept = [](const auto& shard) { return shard.has_value(); };
  if (job.maker.unpacks_jpegs() && found.plan && found.plan->version < Manifest::kUnpackedVersion &&
      std::ranges::any_of(found.shards, is_kept)) {
    // A set of pixels stays one, so that whatever reads it still can. Remote workers would unpack.
    const SampleMaker maker(job.source, job.prefix, false);
    make(
        source,
        {job.source, job.prefix, maker, job.stamps, job.options, job.threads, nullptr, job.threads},
        folder, std::move(found));
    return;
  }
  Survey seen = survey(job);
  const bool starts_over = !found.plan;
  Manifest plan = found.plan ? std::move(*found.plan) : make_plan(source, job, seen);
  plan.checksums.clear();
  plan.fine_fingerprint = source->fine_fingerprint();
  plan.source_versions = job.stamps.versions();
  int64_t samples_left = plan.samples;
  for (int64_t shard = 0; shard < std::ssize(found.shards); ++shard) {
    if (found.shards[shard]) samples_left -= plan.samples_in(shard);
  }
  check_room(folder, seen, samples_left, starts_over || !found.difference.empty(), seen.warnings);
  if (job.options.on_warning) std::ranges::for_each(seen.warnings, job.options.on_warning);

  if (starts_over) folder.clear();
  if (job.maker.unpacks_jpegs()) plan.version = Manifest::kUnpackedVersion;
  folder.begin(plan);
  const std::vector<StoredShard> shards =
      ShardWriter(job, folder, plan, seen.columns, std::move(found.shards)).run();
  for (const StoredShard& shard : shards) plan.checksums.push_back(shard.checksum);
  if (job.maker.unpacks_jpegs() && std::ranges::none_of(shards, &StoredShard::has_unpacked_jpegs)) {
    plan.version = 1;
  }
  folder.finish(plan);
}

void refuse_unwanted(const Inspection& found, const SetFolder& folder,
                     const PrepareOptions& options) {
  if (!found.difference.empty() && !options.overwrite) {
    fail<ConfigError>(
        "prepare: {} holds a different set: {}. Give another folder, or pass overwrite=True",
        folder.path(), found.difference);
  }
  if (found.bad_sample && !options.keep_bad_samples) throw DataError(*found.bad_sample);
}

SourcePtr open_set(const SetFolder& folder, const std::vector<Op>& ops, const Prefix& prefix) {
  return prepared_before(folder.path(),
                         identities_of(steps_of(without_steps(ops, prefix.steps.size()))));
}

// A set from before Python code had declarations may hold results that `job` would not store now.
// It is opened if every sample is still the same. Returns null if the folder holds no such set, or
// one that is to be replaced.
SourcePtr open_undeclared_set(const SetFolder& folder, const std::vector<Op>& ops,
                              const PrepareJob& job) {
  std::optional<Manifest> manifest;
  try {
    manifest = folder.finished();
  } catch (const ConfigError&) {  // NOLINT(bugprone-empty-catch): `inspect` will report it
  }
  if (!manifest) return nullptr;
  const bool is_undeclared = std::ranges::any_of(manifest->steps, holds_unversioned_function) ||
                             (!job.stamps.versions().empty() && manifest->source_versions.empty());
  const List given = identities_of(steps_of(ops));
  if (!is_undeclared ||
      std::ranges::mismatch(manifest->steps, given, is_same_step).in1 != manifest->steps.end()) {
    return nullptr;
  }
  const Prefix prefix = Prefix::of_length(ops, manifest->steps.size());
  const SampleMaker maker(job.source, prefix);
  const Inspection found =
      inspect(folder, {job.source, prefix, maker, job.stamps, job.options, job.threads, nullptr});
  refuse_unwanted(found, folder, job.options);
  return found.is_finished ? open_set(folder, ops, prefix) : nullptr;
}

}  // namespace

SourcePtr prepare(const SourcePtr& source, const std::vector<Op>& ops, const std::string& path,
                  const PrepareOptions& options) {
  return prepare_with(nullptr, source, ops, path, options);
}

SourcePtr prepare_with(const RemoteWorkers* workers, const SourcePtr& source,
                       const std::vector<Op>& ops, const std::string& path,
                       const PrepareOptions& options) {
  check_arguments(source, ops, options);
  if (is_url(path)) {
    fail<ConfigError>(
        "prepare: cannot write to the URL {}; give a local folder, then upload it and open it with "
        "Prepared",
        absolute_path("prepare", path));
  }
  SetFolder folder("prepare", path);
  const Prefix prefix(ops);
  const SampleMaker maker(*source, prefix);
  const Stamps stamps(*source);
  // Use all cores, since the other ranks of a job only wait for this one.
  const int threads = options.threads.value_or(usable_cores());
  PrepareJob job{.source = *source,
                 .prefix = prefix,
                 .maker = maker,
                 .stamps = stamps,
                 .options = options,
                 .threads = threads,
                 .connect = nullptr,
                 .writers = threads};
  if (workers != nullptr) {
    job.connect = [&] { return connect_workers(*workers, record_source(source, ops), threads); };
    job.writers = workers->writers;
  }
  if (stamps.lists(folder.path())) {
    fail<ConfigError>("prepare: {} would become a class of the source; give a folder outside it",
                      folder.path());
  }
  folder.refuse_foreign(options.overwrite);
  const std::string objection = why_not_stored(*source, ops);
  const std::vector<Op> rest = steps_of(without_steps(ops, prefix.steps.size()));
  if (!objection.empty() || (!rest.empty() && is_deterministic_if_pure(rest.front()))) {
    if (SourcePtr set = open_undeclared_set(folder, ops, job)) return set;
  }
  if (!objection.empty()) fail<ConfigError>("prepare: it can store nothing, since {}", objection);

  // First check without the lock, so that the folder may be read-only and ranks can check it at the
  // same time. An error here may only mean that another process is writing.
  Inspection found;
  try {
    if (folder.finished()) found = inspect(folder, job);
    if (found.is_finished && (!found.bad_sample || options.keep_bad_samples)) {
      return open_set(folder, ops, prefix);
    }
  } catch (const DataError&) {    // NOLINT(bugprone-empty-catch): the second look will tell
  } catch (const ConfigError&) {  // NOLINT(bugprone-empty-catch)
  }
  if (!folder.is_writable()) refuse_unwanted(found, folder, options);
  folder.lock();
  folder.refuse_foreign(true);
  found = inspect(folder, job);
  refuse_unwanted(found, folder, options);
  if (!found.is_finished) make(source, job, folder, std::move(found));
  return open_set(folder, ops, prefix);
}

}  // namespace feedline
