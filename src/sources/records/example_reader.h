#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "feedline/source.h"
#include "sources/records/example.h"

namespace feedline {

/// Turns records into samples.
class ExampleReader {
 public:
  /// Each feature must have its key, dtype and shape. Throws ConfigError for a bad one.
  explicit ExampleReader(const std::vector<Feature>& features);
  ExampleReader(const ExampleReader&) = delete;
  ExampleReader& operator=(const ExampleReader&) = delete;

  /// Parses `record`, which lies in `memory`. Fields with a single string refer to that memory.
  Sample read(const Array& memory, std::string_view record) const;
  Sample outline() const;

 private:
  /// Turns one feature into its field.
  struct FieldReader {
    explicit FieldReader(const Feature& feature);

    Field read(const example::Entry& entry, const example::Contents& contents,
               const Array& memory) const;
    Field make(const List& values) const;
    Array numbers(int64_t count) const;
    bool fits(int64_t count) const { return ragged ? count % unit == 0 : count == unit; }

    std::string name;
    std::string key;
    example::Type type;
    Kind kind;
    Shape shape;
    bool ragged;
    int64_t unit = 1;  ///< The number of values in the field or, if it is ragged, in each row.
    std::optional<Field> fallback;
  };

  std::vector<FieldReader> readers_;
  std::unordered_map<std::string_view, size_t> by_key_;
};

}  // namespace feedline
