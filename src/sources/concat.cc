#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "sources/registry.h"

namespace feedline {
namespace {

class Concat final : public Source {
 public:
  explicit Concat(std::vector<SourcePtr> sources) : sources_(std::move(sources)) {
    if (sources_.empty()) throw ConfigError("Concat: give at least one source");
    for (const SourcePtr& source : sources_) {
      if (!source) throw ConfigError("Concat: a source is null");
      starts_.push_back(starts_.back() + source->size());
      merge_classes(source->classes());
      merge_outline(source->outline());
    }
  }

  int64_t size() const override { return starts_.back(); }

  Sample read(int64_t index) const override {
    const auto [source, local] = locate(index);
    return source->read(local);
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

 private:
  std::pair<const Source*, int64_t> locate(int64_t index) const {
    const auto part = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    return {sources_[part].get(), index - starts_[part]};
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

  void merge_outline(std::optional<Sample> outline) {
    if (!outline) return;
    if (outline_ && outline_->names() != outline->names()) {
      fail<ConfigError>(
          "Concat: the sources must have the same fields, got {} in one and {} in another",
          outline_->names(), outline->names());
    }
    outline_ = std::move(outline);
  }

  std::vector<SourcePtr> sources_;
  std::vector<int64_t> starts_{0};
  std::vector<std::string> classes_;
  std::optional<Sample> outline_;
};

SourcePtr open(const Args& spec) {
  spec.allow({"type", "sources"});
  std::vector<SourcePtr> sources;
  for (const Value& source : spec.list("sources")) sources.push_back(source_from_spec(source));
  return concat(std::move(sources));
}

const SourceRegistration kRegistration("Concat", open);

}  // namespace

SourcePtr concat(std::vector<SourcePtr> sources) {
  return std::make_shared<Concat>(std::move(sources));
}

}  // namespace feedline
