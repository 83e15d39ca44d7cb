#include "prepare/inspection.h"

#include <fmt/format.h>

#include "backends/cpu/cpu_backend.h"
#include "core/text.h"
#include "core/threads/interrupt.h"
#include "core/threads/parallel.h"
#include "ops/step_identity.h"
#include "order/state.h"
#include "prepare/columns.h"
#include "prepare/shard_index.h"

namespace feedline {
namespace {

// This many samples are made again, to catch code that changed without a new version. Checking all
// of them would cost as much as preparing them again.
constexpr int64_t kSamplesMadeAgain = 4;

std::string difference_of_steps(const List& stored, const List& wanted) {
  const auto [ours, theirs] = std::ranges::mismatch(stored, wanted, is_same_step);
  if (ours == stored.end() && theirs == wanted.end()) return "";
  return fmt::format(
      "its operators differ: it has {} where ops have {}",
      ours != stored.end() ? describe_step(*ours) : "no further step",
      theirs != wanted.end() ? describe_step(*theirs) : "no more deterministic steps");
}

std::string difference_of_plan(const Manifest& plan, const PrepareJob& job) {
  if (plan.stream_version != kStreamVersion) {
    return fmt::format("it has stream version {} and this feedline has {}", plan.stream_version,
                       kStreamVersion);
  }
  if (plan.samples != job.source.size()) {
    return fmt::format("the source has changed, from {} samples to {}", plan.samples,
                       job.source.size());
  }
  if (plan.fingerprint != job.source.fingerprint())
    return "the source has changed: it has other samples";
  // A set from before datasets had versions lists none. All its samples are compared instead.
  if (!plan.source_versions.empty() && plan.source_versions != job.stamps.versions()) {
    return fmt::format("the source has changed, from the version {} to {}",
                       brief(to_list(plan.source_versions)), brief(to_list(job.stamps.versions())));
  }
  if (plan.classes != job.source.classes()) return "the source has changed: it has other classes";
  for (const std::string& column : job.options.columns) {
    if (!is_one_of(column, plan.columns)) return fmt::format("it lacks the column \"{}\"", column);
  }
  return difference_of_steps(plan.steps, job.maker.steps());
}

std::string changed(const PrepareJob& job, int64_t index) {
  return fmt::format(
      "the source has changed: the sample {} differs, in its file, its annotations or columns, or "
      "by the source's options",
      job.source.name(index));
}

std::string difference_of_result(const Note& note, int64_t index, const PrepareJob& job) {
  cpu::CpuBackend backend;
  const SampleMaker::Made made = job.maker.make(index, backend);
  if (made.input != note.input) return changed(job, index);
  if (made.output == note.output) return "";
  return fmt::format("a Map now gives another result for {}", note.name);
}

struct ShardFindings {
  std::string difference;
  /// Whether a sample that is stored as bad is good now.
  bool has_recovered = false;
  /// Whether the difference may be one of the steps, and so of all shards.
  bool spoils_all = false;
  std::optional<DataError> bad_sample = std::nullopt;
};

ShardFindings inspect_shard(const ShardIndex& shard, int64_t first, const PrepareJob& job,
                            const NoteChecker& checker, bool compares_results) {
  if (shard.from_lossy() > 0 && job.prefix.is_cropped_later) {
    return {"it has MP3 or Ogg clips decoded whole, of which a crop would give other values"};
  }
  ShardFindings found;
  for (int64_t number = 0; number < shard.records().samples(); ++number) {
    check_interrupt();
    const int64_t index = first + number;
    const Note note = shard.note(number);
    if (note.is_bad) {  // The error may have been transient.
      cpu::CpuBackend backend;
      const std::optional<DataError> error = job.maker.make(index, backend).error;
      if (!found.bad_sample) found.bad_sample = error;
      found.has_recovered |= !error;
      if (!error) continue;
    }
    if (compares_results) {
      std::string difference = difference_of_result(note, index, job);
      if (!difference.empty()) return {.difference = std::move(difference), .spoils_all = true};
    }
    if (note.stamp != 0 && note.stamp == job.stamps.of(index)) continue;
    // The stamp differs, but a file that was copied or touched may have the same content.
    if (!checker.agrees(note, index)) return {changed(job, index)};
  }
  return found;
}

// Makes a few samples again. If one differs, all others may differ too.
std::string difference_of_results(const SetFolder& folder, const Inspection& found,
                                  const Manifest& plan, const PrepareJob& job) {
  std::vector<int64_t> stored;
  for (int64_t shard = 0; shard < plan.shard_count(); ++shard) {
    if (found.shards[shard]) stored.push_back(shard);
  }
  const int64_t per_shard = plan.samples_per_shard;
  const int64_t count = stored.empty() ? 0 : std::min(kSamplesMadeAgain, plan.samples);
  std::vector<std::string> differences(count);
  parallel_for(count, job.threads, [&](int64_t i) {
    const int64_t shard = stored[std::ssize(stored) * i / count];
    const int64_t number = plan.samples_in(shard) * i / count;
    const int64_t index = shard * per_shard + number;
    const Note note = ShardIndex(folder.path(), shard, plan).note(number);
    differences[i] = difference_of_result(note, index, job);
  });
  std::erase(differences, "");
  return differences.empty() ? "" : differences.front();
}

Inspection replace_all(std::string difference) { return {{}, {}, std::move(difference)}; }

Inspection inspect_shards(const SetFolder& folder, Manifest plan, const PrepareJob& job) {
  Inspection found;
  found.shards.resize(plan.shard_count());
  std::vector<ShardFindings> findings(found.shards.size());
  const NoteChecker checker(job.source);
  // Without a version, only a Map's results show whether it is still the same.
  const bool compares_results = std::ranges::any_of(plan.steps, holds_unversioned_function);
  parallel_for(plan.shard_count(), job.threads, [&](int64_t number) {
    try {
      const ShardIndex shard(folder.path(), number, plan);
      if (!plan.checksums.empty() && plan.checksums[number] != shard.checksum()) return;
      const ShardFindings& ours = findings[number] =
          inspect_shard(shard, plan.first_of(number), job, checker, compares_results);
      if (ours.difference.empty() && !ours.has_recovered) {
        found.shards[number] = {shard.checksum(), shard.has_unpacked_jpegs()};
      }
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): missing or damaged, so to be made
    }
  });
  if (job.relies_on_versions() && !compares_results) {
    std::string difference = difference_of_results(folder, found, plan, job);
    if (!difference.empty()) return replace_all(std::move(difference));
  }
  for (const ShardFindings& shard : findings) {
    if (shard.spoils_all) return replace_all(shard.difference);
    if (found.difference.empty()) found.difference = shard.difference;
    if (!found.bad_sample) found.bad_sample = shard.bad_sample;
  }
  found.is_finished =
      !plan.checksums.empty() &&
      std::ranges::all_of(found.shards, [](const auto& shard) { return shard.has_value(); });
  found.plan = std::move(plan);
  return found;
}

}  // namespace

Inspection inspect(const SetFolder& folder, const PrepareJob& job) {
  std::optional<Manifest> plan;
  try {
    plan = folder.finished();
    if (!plan) plan = folder.unfinished();
  } catch (const ConfigError& error) {
    const std::string_view message = error.what();
    return replace_all(std::string(message.substr(message.find(' ') + 1)));
  }
  const bool has_nothing_to_lose = (!plan || plan->checksums.empty()) && !folder.has_shards();
  if (has_nothing_to_lose) return {};
  if (!plan) return replace_all("it has shards, but no manifest");
  std::string difference = difference_of_plan(*plan, job);
  if (!difference.empty()) return replace_all(std::move(difference));
  return inspect_shards(folder, std::move(*plan), job);
}

}  // namespace feedline
