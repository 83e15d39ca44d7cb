#include "sources/records/feature_survey.h"

#include <sstream>

#include "core/args.h"
#include "core/fail.h"
#include "core/text.h"
#include "sources/fields.h"

namespace feedline {
namespace {

using example::Type;

constexpr size_t kMaxKeys = 10'000;

Shape shape_of(const Value& value) {
  Shape shape;
  for (const Value* at = &value; at->is_list(); at = at->as_list().data()) {
    shape.push_back(std::ssize(at->as_list()));
    if (shape.back() == 0) return {-1};
  }
  return shape;
}

}  // namespace

void FeatureSurvey::add(std::string_view record) {
  std::map<std::string_view, std::pair<example::Contents, bool>> found;
  example::for_each_entry(record, [&](const example::Entry& entry) {
    found[entry.key] = {example::inspect(entry), entry.is_sequence};
    if (found.size() > kMaxKeys) fail<DataError>("the record has over {} features", kMaxKeys);
  });
  ++records_;
  for (const auto& [key, finding] : found) {
    const auto& [contents, is_sequence] = finding;
    auto known = seen_.find(key);
    if (known == seen_.end()) {
      if (seen_.size() == kMaxKeys) continue;
      known = seen_.emplace(key, Seen()).first;
    }
    Seen& seen = known->second;
    ++seen.records;
    if (seen.type == Type::kNone) seen.type = contents.type;
    if (is_sequence || contents.count != 1) seen.always_single = false;
    if (is_sequence && contents.count > 0) {
      const bool agrees = seen.step_size == 0 || seen.step_size == contents.step_size;
      seen.step_size = agrees ? contents.step_size : -1;
    }
  }
}

// A key may hold any bytes, so its size goes before it.
std::string FeatureSurvey::serialize() const {
  std::string text = fmt::format("{}\n", records_);
  for (const auto& [key, seen] : seen_) {
    text += fmt::format("{} {} {:d} {} {} {}\n", static_cast<int>(seen.type), seen.records,
                        seen.always_single, seen.step_size, key.size(), key);
  }
  return text;
}

FeatureSurvey FeatureSurvey::deserialize(std::string_view text) {
  FeatureSurvey survey;
  std::istringstream in{std::string(text)};
  in >> survey.records_;
  Seen seen;
  int type = 0;
  for (size_t size = 0;
       in >> type >> seen.records >> seen.always_single >> seen.step_size >> size;) {
    std::string key(std::min(size, text.size()), '\0');
    in.ignore().read(key.data(), std::ssize(key));
    seen.type = static_cast<Type>(type);
    survey.seen_[key] = seen;
  }
  return survey;
}

std::vector<Feature> FeatureSurvey::complete(std::vector<Feature> given,
                                             std::vector<std::string>& warnings) const {
  if (given.empty()) given = all_seen();
  for (Feature& feature : given) complete(feature, warnings);
  return given;
}

std::vector<Feature> FeatureSurvey::all_seen() const {
  std::vector<Feature> features;
  for (const auto& [key, seen] : seen_) {
    if (key.empty()) continue;
    features.push_back({key});
    // Most records lack this feature, and a single value would make them bad. A list can be empty.
    if (seen.always_single && 2 * seen.records < records_) features.back().shape = Shape{-1};
  }
  if (features.empty()) throw ConfigError("TFRecord: the records have no features");
  return features;
}

void FeatureSurvey::complete(Feature& feature, std::vector<std::string>& warnings) const {
  if (feature.key.empty()) feature.key = feature.name;
  feature.name = field_name(feature.name);
  const bool has_default = !feature.default_value.is_null();
  if (!feature.shape && has_default) feature.shape = shape_of(feature.default_value);

  const auto known = seen_.find(feature.key);
  if (known == seen_.end()) {
    std::vector<std::string_view> keys;
    keys.reserve(seen_.size());
    for (const auto& [key, seen] : seen_) keys.push_back(key);
    const std::string problem = fmt::format("none of the {} records looked at has \"{}\"; {}",
                                            records_, feature.key, suggest(feature.key, keys));
    if (feature.dtype.empty()) fail<ConfigError>("TFRecord: {}", problem);
    if (!feature.shape) feature.shape = Shape();
    // Any other missing feature makes its records bad, which tells the user the same.
    if (has_default || feature.shape->size() > 0) warnings.push_back(problem);
    return;
  }

  const Seen& seen = known->second;
  if (feature.dtype.empty()) {
    feature.dtype = seen.type == Type::kInt     ? "int64"
                    : seen.type == Type::kFloat ? "float32"
                                                : "bytes";
  }
  if (feature.shape) return;
  // Lists that happen to be equally long stay lists, since the next may not be.
  feature.shape = seen.always_single ? Shape() : Shape{-1};
  if (seen.step_size > 1 && seen.type != Type::kBytes) feature.shape->push_back(seen.step_size);
}

}  // namespace feedline
