#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "sources/arrays.h"
#include "sources/composite.h"
#include "sources/registry.h"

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
void merge_field(const std::string& name, Field& ours, const Field& theirs) {
  const Shape& shape = ours.array.shape();
  const bool is_array = ours.kind == Kind::kArray;
  if (ours.kind != theirs.kind || ours.array.dtype() != theirs.array.dtype() ||
      (is_array && shape.size() != theirs.array.shape().size())) {
    fail<ConfigError>(
        "Concat: \"{}\" is {} in one source and {} in another; give it one type and number of axes",
        name, describe(ours), describe(theirs));
  }
  const bool is_alike = shape == theirs.array.shape() && ours.layout == theirs.layout;
  ours.uniform = ours.uniform && theirs.uniform && is_alike;
  ours.ragged = ours.ragged || theirs.ragged || (is_array && !is_alike);
}

// Arrays in memory do not wait for storage, but any thread may read them. A user's source may not
// be thread-safe.
bool is_thread_safe(const Source& source) {
  const auto* composite = dynamic_cast<const CompositeSource*>(&source);
  if (composite == nullptr) return source.reads_storage() || is_arrays(source);
  return std::ranges::all_of(composite->parts(),
                             [](const SourcePtr& part) { return is_thread_safe(*part); });
}

class Concat final : public CompositeSource {
 public:
  explicit Concat(std::vector<SourcePtr> sources) : sources_(std::move(sources)) {
    if (sources_.empty()) throw ConfigError("Concat: give at least one source");
    for (const SourcePtr& source : sources_) {
      if (!source) throw ConfigError("Concat: a source is null");
      starts_.push_back(starts_.back() + source->size());
      merge_classes(source->classes());
      merge_outline(source->outline());
    }
    const auto lacks_outline = [](const SourcePtr& part) {
      return part->size() > 0 && !part->outline();
    };
    if (outline_ && std::ranges::any_of(sources_, lacks_outline)) {
      for (auto& [name, field] : *outline_) field.uniform = false;
    }
  }

  int64_t size() const override { return starts_.back(); }

  Sample read(int64_t index) const override {
    const auto [source, local] = locate(index);
    return as_merged(source->read(local));
  }

  Sample read_lazily(int64_t index) const override {
    const auto [source, local] = locate(index);
    return as_merged(source->read_lazily(local));
  }

  std::string name(int64_t index) const override {
    const auto [source, local] = locate(index);
    return source->name(local);
  }

  Value cell(std::string_view column, int64_t index) const override {
    const auto [source, local] = locate(index);
    return source->cell(column, local);
  }

  std::vector<std::string> classes() const override { return classes_; }

  uint64_t fingerprint() const override {
    std::vector<int64_t> parts;
    parts.reserve(sources_.size());
    for (const SourcePtr& source : sources_) {
      parts.push_back(static_cast<int64_t>(source->fingerprint()));
    }
    return hash(parts);
  }

  std::optional<uint64_t> stamp(int64_t index) const override {
    const auto [source, local] = locate(index);
    return source->stamp(local);
  }

  bool reads_storage() const override {
    return std::ranges::any_of(sources_, &Source::reads_storage) && is_thread_safe(*this);
  }

  std::optional<Sample> outline() const override { return outline_; }

  Value spec() const override {
    List specs;
    for (const SourcePtr& source : sources_) specs.push_back(source->spec());
    return Dict{{"type", "Concat"}, {"sources", specs}};
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> all;
    for (const SourcePtr& source : sources_) {
      std::ranges::move(source->warnings(), std::back_inserter(all));
    }
    return all;
  }

  int64_t ignored() const override {
    int64_t total = 0;
    for (const SourcePtr& source : sources_) total += source->ignored();
    return total;
  }

  std::span<const SourcePtr> parts() const override { return sources_; }

  std::pair<const Source*, int64_t> locate(int64_t index) const override {
    const auto part = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    return {sources_[part].get(), index - starts_[part]};
  }

 private:
  Sample as_merged(Sample sample) const {
    for (auto& [name, field] : sample) {
      const Field* merged = outline_ ? outline_->find(name) : nullptr;
      field.uniform = merged != nullptr && merged->uniform;
      field.ragged = field.ragged || (merged != nullptr && merged->ragged);
    }
    return sample;
  }

  void merge_classes(std::vector<std::string> classes) {
    const auto [ours, theirs] = std::ranges::mismatch(classes_, classes);
    if (ours != classes_.end() && theirs != classes.end()) {
      fail<ConfigError>(
          "Concat: label {} means \"{}\" in one source and \"{}\" in another; give them all the "
          "same classes=",
          ours - classes_.begin(), *ours, *theirs);
    }
    if (classes.size() > classes_.size()) classes_ = std::move(classes);
  }

  void merge_outline(const std::optional<Sample>& outline) {
    if (!outline) return;
    if (!outline_) outline_ = outline;
    const auto is_known = [&](const auto& entry) { return outline_->find(entry.first) != nullptr; };
    if (outline_->size() != outline->size() || !std::ranges::all_of(*outline, is_known)) {
      fail<ConfigError>(
          "Concat: the sources must have the same fields, got {} in one and {} in another",
          outline_->names(), outline->names());
    }
    for (auto& [name, field] : *outline_) merge_field(name, field, (*outline)[name]);
  }

  std::vector<SourcePtr> sources_;
  std::vector<int64_t> starts_{0};
  std::vector<std::string> classes_;
  std::optional<Sample> outline_;
};

SourcePtr concat_from_spec(const Args& spec) {
  spec.allow({"type", "sources"});
  std::vector<SourcePtr> sources;
  for (const Value& source : spec.list("sources")) sources.push_back(source_from_spec(source));
  return concat(std::move(sources));
}

const SourceRegistration kRegistration("Concat", concat_from_spec);

}  // namespace

SourcePtr concat(std::vector<SourcePtr> sources) {
  return std::make_shared<Concat>(std::move(sources));
}

}  // namespace feedline
