#include "core/fail.h"
#include "core/hash.h"
#include "core/text.h"
#include "core/threads/interrupt.h"
#include "core/threads/parallel.h"
#include "sources/fields.h"
#include "sources/records/example_reader.h"
#include "sources/records/feature_survey.h"
#include "sources/records/framing.h"
#include "sources/records/record_stream.h"
#include "sources/records/sharded_source.h"
#include "sources/registry.h"

namespace feedline {
namespace {

// Features are inferred from all records if they are this small together, and else from a few.
constexpr int64_t kSurveyBytes = 32'000'000;
constexpr int64_t kMinSurveyed = 16;
constexpr int64_t kMaxSurveyed = 1000;
// Neighbouring records are read together.
constexpr int64_t kMaxRunBytes = 1 << 20;

Dict with_features(Dict spec, const std::vector<Feature>& features) {
  Dict entries;
  for (const Feature& feature : features) {
    Dict entry{{"dtype", feature.dtype}, {"shape", to_list(feature.shape.value_or(Shape()))}};
    if (!feature.default_value.is_null()) entry.emplace_back("default", feature.default_value);
    if (feature.key != feature.name) entry.emplace_back("key", feature.key);
    entries.emplace_back(feature.name, std::move(entry));
  }
  spec.emplace_back("features", std::move(entries));
  return spec;
}

class TFRecord final : public ShardedSource {
 public:
  TFRecord(const std::vector<std::string>& paths, const TFRecordOptions& options)
      : ShardedSource(
            paths,
            {"TFRecord", "record", "tfrecord", {starts_with_frame, kNotTfrecord}, scan_frames},
            options.classes),
        features_(complete(options.features)),
        reader_(features_) {
    stamp_with(spec()["features"]);
  }

  Sample read(int64_t index) const override {
    const Array frame = locate(index).read();
    return reader_.read(frame, unframe(as_text(frame)));
  }

  Value cell(std::string_view column, int64_t index) const override {
    if (column == "shard") return locate(index).shard.path();
    return cell_of(read(index), column, "TFRecord");
  }

  std::optional<Sample> outline() const override { return reader_.outline(); }

  Value spec() const override { return with_features(common_spec(), features_); }

 private:
  struct RecordRun {
    const Shard* shard;
    int64_t first;  // The first record's index in the shard.
    int64_t count = 1;
    std::optional<Array> bytes = std::nullopt;
    std::string problem = {};  // Why `bytes` could not be read.

    int64_t offset(int64_t record) const { return shard->table().offset(first + record); }
    int64_t size() const { return offset(count) - offset(0); }
    std::string_view frame(int64_t record) const {
      if (!bytes) throw DataError(problem);
      return as_text(*bytes).substr(offset(record) - offset(0),
                                    offset(record + 1) - offset(record));
    }
  };

  std::vector<RecordRun> runs_to_survey() const {
    const int64_t affordable = kSurveyBytes / (bytes() / size());
    const int64_t count =
        bytes() <= kSurveyBytes
            ? size()
            : std::min(size(), std::clamp(affordable, kMinSurveyed, kMaxSurveyed));
    std::vector<RecordRun> runs;
    for (int64_t i = 0; i < count; ++i) {
      // Spread out, since files are often sorted, but not evenly, since records may alternate.
      const int64_t first = i * size() / count;
      const Location location = locate(first + mix_bits(i) % ((i + 1) * size() / count - first));
      RecordRun* last = runs.empty() ? nullptr : &runs.back();
      if (last != nullptr && last->shard == &location.shard &&
          last->first + last->count == location.number &&
          location.end - last->offset(0) <= kMaxRunBytes) {
        ++last->count;
      } else {
        runs.push_back({&location.shard, location.number});
      }
    }
    return runs;
  }

  // Reads the first of `runs`, and more while they fit in the survey's bytes.
  std::span<RecordRun> fetch_some(std::span<RecordRun> runs) const {
    size_t count = 1;
    for (int64_t total = runs[0].size(); count < runs.size(); ++count) {
      total += runs[count].size();
      if (total > (survey_threads() == 1 ? kMaxRunBytes : kSurveyBytes)) break;
    }
    parallel_for(static_cast<int64_t>(count), survey_threads(), [&](int64_t i) {
      check_interrupt();
      RecordRun& run = runs[i];
      try {
        const Location location{*run.shard, 0, run.offset(0), run.offset(run.count)};
        run.bytes = location.shard.read(location.begin, location.begin + location.checked_size());
      } catch (const DataError& error) {
        run.problem = error.reason();
      }
    });
    return runs.first(count);
  }

  FeatureSurvey survey_records() const {
    FeatureSurvey survey;
    std::string first_problem;
    std::vector<RecordRun> runs = runs_to_survey();
    for (std::span rest(runs); !rest.empty();) {
      const std::span fetched = fetch_some(rest);
      rest = rest.subspan(fetched.size());
      for (RecordRun& run : fetched) {
        check_interrupt();
        for (int64_t record = 0; record < run.count; ++record) {
          try {
            survey.add(unframe(run.frame(record)));
          } catch (const DataError& error) {  // The batch that reads it will report it.
            if (first_problem.empty()) first_problem = error.reason();
          }
        }
        run.bytes.reset();
      }
    }
    if (survey.records() == 0) throw DataError(0, name(0), first_problem);
    return survey;
  }

  std::vector<Feature> complete(const std::vector<Feature>& given) {
    const FeatureSurvey survey = FeatureSurvey::deserialize(
        cached_survey("features", [&] { return survey_records().serialize(); }));
    std::vector<std::string> warnings;
    std::vector<Feature> features = survey.complete(given, warnings);
    for (const std::string& warning : warnings) warn(warning);
    return features;
  }

  std::vector<Feature> features_;
  ExampleReader reader_;
};

class TFRecordStream final : public RecordStream {
 public:
  TFRecordStream(const std::vector<std::string>& paths, const TFRecordOptions& options)
      : RecordStream("TFRecord", paths, starts_with_frame, options.classes),
        features_(survey().complete(options.features, warnings_)),
        reader_(features_) {
    for (std::string& warning : warnings_) warning.insert(0, "TFRecord: ");
  }

  std::optional<Sample> outline() const override { return reader_.outline(); }
  Value spec() const override { return with_features(common_spec(), features_); }
  std::vector<std::string> warnings() const override { return warnings_; }

 private:
  void split(SequentialReader& file, int64_t offset, const TakeBytes& take) const override {
    split_frames(file, offset, take);
  }

  Sample parse(const Array& frame, int64_t /*offset*/) const override {
    return reader_.read(frame, unframe(as_text(frame)));
  }

  FeatureSurvey survey() {
    const Head head = read_head(split_frames);
    FeatureSurvey survey;
    std::string problem;
    for (const std::string& frame : head.samples) {
      try {
        survey.add(unframe(frame));
      } catch (const DataError& error) {  // The batch that reads it will report it.
        problem = error.reason();
      }
    }
    if (survey.records() == 0) throw DataError(-1, head.path, problem);
    return survey;
  }

  std::vector<std::string> warnings_;
  std::vector<Feature> features_;
  ExampleReader reader_;
};

// Reads a feature from its spec, which is a dtype, a dict or null.
Feature read_feature(const std::string& name, const Value& value) {
  if (value.is_null()) return {name};
  if (value.is_string()) return {name, value.as_string()};
  const Args args(fmt::format("TFRecord: the feature \"{}\"", name), value);
  args.allow({"dtype", "shape", "default", "key"});
  Feature feature{.name = name, .default_value = args["default"]};
  if (args.has("dtype")) feature.dtype = args.text("dtype");
  if (args.has("shape")) feature.shape = args.integers("shape");
  if (args.has("key")) feature.key = args.text("key");
  return feature;
}

SourcePtr tfrecord_from_spec(const Args& spec) {
  spec.allow({"type", "paths", "features", "classes", "streaming"});
  TFRecordOptions options;
  if (spec["features"].is_dict()) {
    for (const auto& [name, value] : spec["features"].as_dict()) {
      options.features.push_back(read_feature(name, value));
    }
  } else if (spec["features"].is_list()) {
    for (const std::string& name : spec.texts("features")) options.features.push_back({name});
  }
  if (spec.has("features") && options.features.empty()) {
    spec.reject("features", R"(a list of keys, or a dict such as {"label": "int64"})");
  }
  if (spec.has("classes")) options.classes = spec.texts("classes");
  if (spec.has("streaming")) options.streaming = spec.boolean("streaming");
  return tfrecord(spec.texts("paths"), options);
}

const SourceRegistration kRegistration("TFRecord", tfrecord_from_spec);

}  // namespace

SourcePtr tfrecord(const std::vector<std::string>& paths, const TFRecordOptions& options) {
  if (options.streaming) return std::make_shared<TFRecordStream>(paths, options);
  return std::make_shared<TFRecord>(paths, options);
}

}  // namespace feedline
