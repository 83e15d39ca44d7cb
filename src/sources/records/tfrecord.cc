#include "core/fail.h"
#include "core/hash.h"
#include "core/interrupt.h"
#include "sources/fields.h"
#include "sources/records/example_reader.h"
#include "sources/records/feature_survey.h"
#include "sources/records/framing.h"
#include "sources/records/sharded_source.h"
#include "sources/registry.h"
#include "sources/text.h"

namespace feedline {
namespace {

// Features are inferred from all records if they are this small together, and else from a few.
constexpr int64_t kSurveyBytes = 32'000'000;
constexpr int64_t kFewestSurveyed = 16;
constexpr int64_t kMostSurveyed = 1000;

class TFRecord final : public ShardedSource {
 public:
  TFRecord(const std::vector<std::string>& paths, const TFRecordOptions& options)
      : ShardedSource(paths, {"TFRecord", "record", "tfrecord", starts_with_frame, scan_frames},
                      options.classes),
        features_(complete(options.features)),
        reader_(features_) {}

  Sample read(int64_t index) const override {
    const Array frame = locate(index).read();
    return reader_.read(frame, unframe(as_text(frame)));
  }

  Value cell(std::string_view column, int64_t index) const override {
    if (column == "shard") return locate(index).shard.path();
    return cell_of(read(index), column, "TFRecord");
  }

  std::optional<Sample> outline() const override { return reader_.outline(); }

  Value spec() const override {
    Dict features;
    for (const Feature& feature : features_) {
      Dict entry{{"dtype", feature.dtype}, {"shape", to_list(feature.shape.value_or(Shape()))}};
      if (!feature.default_value.is_null()) entry.emplace_back("default", feature.default_value);
      if (feature.key != feature.name) entry.emplace_back("key", feature.key);
      features.emplace_back(feature.name, std::move(entry));
    }
    Dict spec = common_spec();
    spec.emplace_back("features", std::move(features));
    return spec;
  }

 private:
  std::vector<Feature> complete(const std::vector<Feature>& given) {
    const int64_t affordable = kSurveyBytes / (bytes() / size());
    const int64_t count =
        bytes() <= kSurveyBytes
            ? size()
            : std::min(size(), std::clamp(affordable, kFewestSurveyed, kMostSurveyed));
    FeatureSurvey survey;
    std::string first_problem;
    for (int64_t i = 0; i < count; ++i) {
      check_interrupt();
      // Spread out, since files are often sorted, but not evenly, since records may alternate.
      const int64_t first = i * size() / count;
      const int64_t stretch = (i + 1) * size() / count - first;
      try {
        survey.add(unframe(as_text(locate(first + mix_bits(i) % stretch).read())));
      } catch (const DataError& error) {  // It is reported when its turn comes.
        if (i == 0) first_problem = error.reason();
      }
    }
    if (survey.records() == 0) throw DataError(0, name(0), first_problem);
    std::vector<std::string> warnings;
    std::vector<Feature> features = survey.complete(given, warnings);
    for (const std::string& warning : warnings) warn(warning);
    return features;
  }

  std::vector<Feature> features_;
  ExampleReader reader_;
};

// From a dtype, or a dict, or null.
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

SourcePtr open(const Args& spec) {
  spec.allow({"type", "paths", "features", "classes"});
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
  return tfrecord(spec.texts("paths"), options);
}

const SourceRegistration kRegistration("TFRecord", open);

}  // namespace

SourcePtr tfrecord(const std::vector<std::string>& paths, const TFRecordOptions& options) {
  return std::make_shared<TFRecord>(paths, options);
}

}  // namespace feedline
