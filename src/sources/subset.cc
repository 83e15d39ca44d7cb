#include "core/fail.h"
#include "core/hash.h"
#include "sources/composite.h"
#include "sources/mix.h"
#include "sources/registry.h"

namespace feedline {
namespace {

class Subset final : public CompositeSource {
 public:
  Subset(SourcePtr source, std::vector<int64_t> indices)
      : source_(std::move(source)), indices_(std::move(indices)) {
    if (!source_) throw ConfigError("Subset: the source is null");
    require_numbered("Subset", *source_);
    for (const int64_t index : indices_) {
      if (index < 0 || index >= source_->size()) {
        fail<ConfigError>("Subset: indices must be from 0 to {}, got {}", source_->size() - 1,
                          index);
      }
    }
  }

  int64_t size() const override { return std::ssize(indices_); }
  Sample read(int64_t index) const override { return source_->read(indices_[index]); }
  Sample read_lazily(int64_t index) const override { return source_->read_lazily(indices_[index]); }
  std::string name(int64_t index) const override { return source_->name(indices_[index]); }
  std::vector<std::string> classes() const override { return source_->classes(); }
  Value cell(std::string_view column, int64_t index) const override {
    return source_->cell(column, indices_[index]);
  }
  uint64_t fingerprint() const override { return hash(indices_, source_->fingerprint()); }
  std::optional<uint64_t> stamp(int64_t index) const override {
    return source_->stamp(indices_[index]);
  }
  bool reads_storage() const override { return source_->reads_storage(); }
  std::optional<Sample> outline() const override { return source_->outline(); }
  Value spec() const override {
    return Dict{{"type", "Subset"}, {"source", source_->spec()}, {"indices", to_list(indices_)}};
  }
  std::vector<std::string> warnings() const override { return source_->warnings(); }
  int64_t ignored() const override { return source_->ignored(); }

  std::span<const SourcePtr> parts() const override { return {&source_, 1}; }
  std::pair<const Source*, int64_t> locate(int64_t index) const override {
    return {source_.get(), indices_[index]};
  }

 private:
  SourcePtr source_;
  std::vector<int64_t> indices_;
};

SourcePtr subset_from_spec(const Args& spec) {
  spec.allow({"type", "source", "indices"});
  return subset(source_from_spec(spec["source"]), spec.integers("indices"));
}

const SourceRegistration kRegistration("Subset", subset_from_spec);

}  // namespace

SourcePtr subset(SourcePtr source, std::vector<int64_t> indices) {
  return std::make_shared<Subset>(std::move(source), std::move(indices));
}

}  // namespace feedline
