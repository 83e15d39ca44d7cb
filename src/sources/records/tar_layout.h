#pragma once

#include <functional>
#include <string_view>

#include "feedline/source.h"
#include "sources/records/tar_fields.h"
#include "sources/records/tar_samples.h"

namespace feedline {

/// Turns the members of a tar sample into fields.
class TarLayout {
 public:
  /// Takes the fields from `options`, or else infers them. Throws ConfigError for bad ones.
  TarLayout(const WebDatasetOptions& options, const TarSurvey& survey);

  bool last_dot() const { return last_dot_; }
  const Sample& outline() const { return outline_; }
  /// Returns whether a sample with these members has one for every field, optional ones included.
  bool is_complete(const Extensions& members) const;
  /// Parses a sample's bytes, which start at `offset` in their file. Its fields refer to `bytes`.
  Sample read(const Array& bytes, int64_t offset) const;
  /// Returns one field, or nothing if no member gives it. `content` reads a member.
  std::optional<Field> read_field(
      const TarSample& sample, std::string_view field,
      const std::function<Array(const TarSample::Part&)>& content) const;
  /// Returns `spec` with the entries that describe the layout.
  Dict add_to(Dict spec) const;

 private:
  void add_field(const std::string& field, TarField member);

  bool last_dot_;
  Named<TarField> fields_;
  Sample outline_;
};

}  // namespace feedline
