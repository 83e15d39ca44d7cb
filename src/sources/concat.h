#pragma once

#include "sources/composite.h"
#include "sources/merged_fields.h"

namespace feedline {

/// The samples of several sources, one source after another.
class Concat : public CompositeSource {
 public:
  Concat(std::vector<SourcePtr> sources, MergedFields fields);

  int64_t size() const override { return starts_.back(); }
  Sample read(int64_t index) const override;
  Sample read_lazily(int64_t index) const override;
  std::string name(int64_t index) const override;
  Value cell(std::string_view column, int64_t index) const override;
  std::vector<std::string> classes() const override { return fields_.classes(); }
  uint64_t fingerprint() const override;
  std::optional<uint64_t> stamp(int64_t index) const override;
  bool reads_storage() const override;
  std::optional<Sample> outline() const override { return fields_.outline(); }
  Value spec() const override { return Dict{{"type", "Concat"}, {"sources", specs_of(sources_)}}; }
  std::vector<std::string> warnings() const override { return warnings_of(sources_); }
  int64_t ignored() const override;

  std::span<const SourcePtr> parts() const override { return sources_; }
  std::pair<const Source*, int64_t> locate(int64_t index) const override;

  // These serve any source that is made of others.
  static List specs_of(std::span<const SourcePtr> sources);
  static std::vector<SourcePtr> open_all(const List& specs);
  static std::vector<std::string> warnings_of(std::span<const SourcePtr> sources);
  static uint64_t fingerprint_of(std::span<const SourcePtr> sources);
  /// Returns whether threads other than the loader's workers may read `source`.
  static bool is_thread_safe(const Source& source);

 private:
  std::vector<SourcePtr> sources_;
  std::vector<int64_t> starts_{0};
  MergedFields fields_;
};

}  // namespace feedline
