#include "sources/merged_fields.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "sources/stream.h"

namespace feedline {
namespace {

std::string describe(const Field& field) {
  if (field.kind == Kind::kBytes) return "bytes";
  if (field.kind == Kind::kText) return "text";
  if (field.kind == Kind::kBytesList) return "a list of bytes";
  if (field.kind == Kind::kTextList) return "a list of texts";
  if (field.ragged) return fmt::format("{} of varying length", dtype_name(field.array.dtype()));
  return fmt::format("{} of the shape ({})", dtype_name(field.array.dtype()),
                     fmt::join(field.array.shape(), ", "));
}

// A field is stacked only if it has one shape in all sources.
void merge_field(std::string_view owner, const std::string& name, Field& ours,
                 const Field& theirs) {
  const Shape& shape = ours.array.shape();
  const bool is_array = ours.kind == Kind::kArray;
  if (ours.kind != theirs.kind || ours.array.dtype() != theirs.array.dtype() ||
      (is_array && shape.size() != theirs.array.shape().size())) {
    fail<ConfigError>(
        "{}: \"{}\" is {} in one source and {} in another; give it one type and number of axes",
        owner, name, describe(ours), describe(theirs));
  }
  const bool is_alike = shape == theirs.array.shape() && ours.layout == theirs.layout;
  ours.uniform = ours.uniform && theirs.uniform && is_alike;
  ours.ragged = ours.ragged || theirs.ragged || (is_array && !is_alike);
}

}  // namespace

MergedFields::MergedFields(std::string_view owner, std::span<const SourcePtr> sources,
                           std::string_view dispensable)
    : owner_(owner) {
  if (sources.empty()) fail<ConfigError>("{}: give at least one source", owner);
  for (const SourcePtr& source : sources) {
    if (!source) fail<ConfigError>("{}: a source is null", owner);
    const std::optional<Sample> outline = source->outline();
    if (outline && outline->find(dispensable) == nullptr) dropped_ = dispensable;
  }
  bool lacks_outline = false;
  for (const SourcePtr& source : sources) {
    merge_classes(source->classes());
    if (std::optional<Sample> outline = source->outline()) {
      merge_outline(std::move(*outline));
    } else if (as_stream(*source) != nullptr || source->size() > 0) {
      lacks_outline = true;
    }
  }
  if (outline_ && lacks_outline) {
    for (auto& [name, field] : *outline_) field.uniform = false;
  }
}

Sample MergedFields::conform(Sample sample) const {
  if (!dropped_.empty()) sample.erase(dropped_);
  for (auto& [name, field] : sample) {
    const Field* merged = outline_ ? outline_->find(name) : nullptr;
    field.uniform = merged != nullptr && merged->uniform;
    field.ragged = field.ragged || (merged != nullptr && merged->ragged);
  }
  return sample;
}

void MergedFields::merge_classes(std::vector<std::string> classes) {
  const auto [ours, theirs] = std::ranges::mismatch(classes_, classes);
  if (ours != classes_.end() && theirs != classes.end()) {
    fail<ConfigError>(
        "{}: label {} means \"{}\" in one source and \"{}\" in another; give them all the "
        "same classes=",
        owner_, ours - classes_.begin(), *ours, *theirs);
  }
  if (classes.size() > classes_.size()) classes_ = std::move(classes);
}

void MergedFields::merge_outline(Sample outline) {
  if (!dropped_.empty()) outline.erase(dropped_);
  if (!outline_) outline_ = outline;
  const auto is_known = [&](const auto& entry) { return outline_->find(entry.first) != nullptr; };
  if (outline_->size() != outline.size() || !std::ranges::all_of(outline, is_known)) {
    fail<ConfigError>("{}: the sources must have the same fields, got {} in one and {} in another",
                      owner_, outline_->names(), outline.names());
  }
  for (auto& [name, field] : *outline_) merge_field(owner_, name, field, outline[name]);
}

}  // namespace feedline
