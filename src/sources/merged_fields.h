#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/source.h"

namespace feedline {

/// The fields and classes of sources whose samples are to be batched together.
class MergedFields {
 public:
  /// Throws a ConfigError that starts with `owner` unless the sources agree. The field
  /// `dispensable` is left out if only some of them have it.
  MergedFields(std::string_view owner, std::span<const SourcePtr> sources,
               std::string_view dispensable = {});

  const std::vector<std::string>& classes() const { return classes_; }
  const std::optional<Sample>& outline() const { return outline_; }
  /// Returns one source's sample in the form that all have in common.
  Sample conform(Sample sample) const;

 private:
  void merge_classes(std::vector<std::string> classes);
  void merge_outline(Sample outline);

  std::string_view owner_;
  std::string_view dropped_;
  std::vector<std::string> classes_;
  std::optional<Sample> outline_;
};

}  // namespace feedline
