#pragma once

#include <vector>

#include "feedline/loader.h"

// The JSON form of a whole loader. docs/formats.md describes it.

namespace feedline {

struct LoaderSpec {
  SourcePtr source;
  std::vector<Op> ops;
  /// As written: front ends have settings of their own.
  Value settings;
};

LoaderSpec read_spec(const Value& spec);
Value write_spec(const Source& source, const std::vector<Op>& ops, const Settings& settings);

Settings read_settings(const Value& settings);
/// Throws ConfigError for a value out of range, or for two that contradict each other.
void check_settings(const Settings& settings);

}  // namespace feedline
