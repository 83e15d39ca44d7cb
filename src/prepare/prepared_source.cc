#include "prepare/prepared_source.h"

#include <cstdlib>
#include <filesystem>

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"
#include "core/hash.h"
#include "core/text.h"
#include "core/threads/parallel.h"
#include "feedline/prepare.h"
#include "ops/partial_sample.h"
#include "ops/step_identity.h"
#include "order/state.h"
#include "pipeline/applied_prefix.h"
#include "pipeline/sample_runner.h"
#include "prepare/prepared_shard.h"
#include "prepare/set_folder.h"
#include "sources/registry.h"

namespace feedline {
namespace {

constexpr int64_t kOpeningThreads = 16;

Manifest read_manifest(const SetFolder& folder) {
  if (std::optional<Manifest> manifest = folder.finished()) return std::move(*manifest);
  if (folder.unfinished()) {
    fail<ConfigError>("Prepared: {} is unfinished; call prepare() again, which goes on with it",
                      folder.path());
  }
  if (std::error_code error;
      !is_url(folder.path()) && !std::filesystem::exists(folder.path(), error) && !error) {
    fail<ConfigError>("Prepared: there is no folder {}", folder.path());
  }
  fail<ConfigError>(
      "Prepared: {} has no manifest.json; give a folder in which prepare() has succeeded",
      folder.path());
}

// A dry run may compute with small arrays, so it takes memory in step with the outline.
bool is_small(const LazySample& outline) {
  constexpr double kMostValues = 1 << 22;
  constexpr double kMostPixelValues = 1 << 28;  // A dry run never computes pixels.
  double share = 0;
  for (const auto& [name, lazy] : outline) {
    double values = 1;
    for (const int64_t side : lazy.shape()) values *= std::max(static_cast<double>(side), 1.0);
    share += values / (lazy.field.kind == Kind::kImage ? kMostPixelValues : kMostValues);
  }
  return share <= 1;
}

// A dry run reads only a few small numbers, and untouched pages cost nothing.
Array zeros_like(const Field& field) {
  if (is_string_list(field.kind)) return pack_strings({});
  const Array& outline = field.array;
  void* memory = std::calloc(outline.byte_size() + 1, 1);
  if (memory == nullptr) throw EndOfDryRun();
  return {outline.dtype(), outline.shape(), std::shared_ptr<void>(memory, std::free)};
}

LazySample apply_one(const Sequence& step, LazySample sample, Backend& backend,
                     const StepOptions& options = {}) {
  return std::move(SampleRunner(step, {std::move(sample)}).run(backend, options).fields());
}

/// The field that holds an unpacked JPEG, and the storage of its rows, which may be null.
struct DetachedStorage {
  std::string field;
  std::shared_ptr<const jpeg::UnpackedStorage> storage;
};

std::optional<DetachedStorage> detach_storage(LazySample& sample) {
  for (auto& [name, lazy] : sample) {
    if (std::exchange(lazy.is_unpacked, false)) return {{name, std::move(lazy.storage)}};
  }
  return std::nullopt;
}

void attach_to_chain(DetachedStorage unpacked, LazySample& sample) {
  LazyField* decoded = sample.find(unpacked.field);
  if (decoded == nullptr || decoded->chain() == nullptr) {
    throw DataError("its record has an unpacked JPEG that the next step does not decode");
  }
  decoded->chain()->mark_unpacked(std::move(unpacked.storage));
}

class Prepared final : public PartialSource {
 public:
  Prepared(const SetFolder& folder, const List& later_steps)
      : path_(folder.path()), manifest_(read_manifest(folder)), parts_(manifest_.shard_count()) {
    if (may_repeat(manifest_.steps, later_steps)) later_steps_ = later_steps;
    for (const Value& step : manifest_.steps) {
      ops_.push_back(holds_function(step) ? std::nullopt
                                          : std::optional(Sequence({op_from_spec(step)})));
    }
    const auto speed = std::make_shared<StorageSpeed>();
    parallel_for(
        std::ssize(parts_), is_url(path_) ? kRequestsInFlight : kOpeningThreads,
        [&](int64_t number) {
          try {
            parts_[number] = std::make_shared<PreparedShard>(path_, number, manifest_, speed);
          } catch (const DataError& error) {
            throw DataError(
                -1, error.sample().empty() ? path_ : error.sample(),
                fmt::format("{}; call prepare() again, which mends the set", error.reason()));
          }
        });
  }

  int64_t size() const override { return manifest_.samples; }
  const List& steps() const override { return manifest_.steps; }
  const List& later_steps() const override { return later_steps_; }

  PartialSample read_stored(int64_t index) const override {
    return part_of(index).read(index % manifest_.samples_per_shard);
  }

  LazySample complete(PartialSample stored, Backend& backend) const override {
    for (size_t step = stored.steps; step < ops_.size(); ++step) {
      const std::optional<Sequence>& op = ops_[step];
      if (!op) fail<DataError>("its record in {} has not been through a Map", path_);
      // DecodeImage needs only the head of an unpacked JPEG, and must not read the rest.
      std::optional<DetachedStorage> unpacked = detach_storage(stored.fields);
      stored.fields = apply_one(*op, std::move(stored.fields), backend);
      if (unpacked) attach_to_chain(std::move(*unpacked), stored.fields);
    }
    return std::move(stored.fields);
  }

  Sample read(int64_t index) const override {
    cpu::CpuBackend backend;
    Sample sample;
    for (auto& [name, lazy] : read_lazy(index, backend)) {
      lazy.compute(backend);
      lazy.field.uniform = lazy.has_pixels() && lazy.is_stacked();
      sample.set(name, std::move(lazy.field));
    }
    return sample;
  }

  LazySample dry_run(const DryRunHeaders& assumed_headers, Backend& backend) const override {
    if (!manifest_.outline || !is_small(*manifest_.outline)) throw EndOfDryRun();
    LazySample sample = *manifest_.outline;
    for (auto& [name, lazy] : sample) lazy.field.array = zeros_like(lazy.field);
    for (size_t step = 0; step < ops_.size(); ++step) {
      // There is an outline only if each Map is of the kind that a dry run passes over.
      if (const std::optional<Sequence>& op = ops_[step]) {
        sample = apply_one(*op, std::move(sample), backend, {&assumed_headers});
      } else if (manifest_.steps[step]["op"].as_string() != "Map") {
        throw EndOfDryRun();
      }
    }
    for (auto& [name, lazy] : sample) {
      if (!lazy.is_pending()) continue;
      const bool is_sound = lazy.audio_chain() != nullptr;
      lazy.set_result(Array(lazy.dtype(), lazy.shape(), nullptr));
      if (is_sound) lazy.pending.emplace<audio::Chain>(lazy.field.array);
    }
    return sample;
  }

  std::string name(int64_t index) const override {
    try {
      return note(index).name;
    } catch (const DataError&) {
      return fmt::format("{}, sample {}", path_, index);
    }
  }

  Value cell(std::string_view column, int64_t index) const override {
    if (!is_one_of(column, manifest_.columns)) {
      fail<ConfigError>(
          "Prepared: there is no column \"{}\"; choose from {}, or name it in prepare(columns=)",
          column, first_few(manifest_.columns, 30));
    }
    const Note::Cell cell = note(index).cells[column];
    if (const auto* error = std::get_if<DataError>(&cell)) throw DataError(*error);
    return std::get<Value>(cell);
  }

  std::vector<std::string> classes() const override { return manifest_.classes; }
  // These are the original source's, so that a saved state works with either.
  uint64_t fingerprint() const override { return manifest_.fingerprint; }
  std::optional<uint64_t> fine_fingerprint() const override { return manifest_.fine_fingerprint; }
  // A shard's checksum covers those of its records, and the steps.
  std::optional<uint64_t> stamp(int64_t index) const override {
    return mix_bits(part_of(index).index().checksum() + index);
  }
  bool reads_storage() const override { return true; }
  int64_t ignored() const override { return manifest_.ignored; }

  Value spec() const override {
    Dict spec{{"type", "Prepared"}, {"path", path_}};
    if (!later_steps_.empty()) spec.emplace_back("remaining_ops", later_steps_);
    return spec;
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> all;
    int64_t bad = 0;
    for (const auto& part : parts_) bad += part->index().bad();
    if (bad > 0) {
      all.push_back(
          fmt::format("Prepared {}: these samples are bad, as in its source: {} of {}; feedline "
                      "check lists them",
                      path_, bad, size()));
    }
    if (manifest_.stream_version != kStreamVersion) {
      all.push_back(
          fmt::format("Prepared {}: it has stream version {} and this feedline has {}, so its "
                      "samples may differ "
                      "from unprepared ones",
                      path_, manifest_.stream_version, kStreamVersion));
    }
    return all;
  }

 private:
  const PreparedShard& part_of(int64_t index) const {
    return *parts_[index / manifest_.samples_per_shard];
  }

  Note note(int64_t index) const {
    return part_of(index).note(index % manifest_.samples_per_shard);
  }

  std::string path_;
  Manifest manifest_;
  std::vector<std::shared_ptr<const PreparedShard>> parts_;
  List later_steps_;                          ///< Only if a loader would refuse them otherwise.
  std::vector<std::optional<Sequence>> ops_;  ///< Nothing for a step that holds a function.
};

SourcePtr prepared_from_spec(const Args& spec) {
  spec.allow({"type", "path", "remaining_ops"});
  return prepared_before(spec.text("path"),
                         spec.has("remaining_ops") ? spec.list("remaining_ops") : List());
}

const SourceRegistration kRegistration("Prepared", prepared_from_spec);

}  // namespace

SourcePtr prepared_before(const std::string& path, const List& later_steps) {
  return std::make_shared<Prepared>(SetFolder("Prepared", path), later_steps);
}

SourcePtr prepared(const std::string& path) { return prepared_before(path, {}); }

}  // namespace feedline
