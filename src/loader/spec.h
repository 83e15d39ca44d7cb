#pragma once

#include <vector>

#include "core/args.h"
#include "feedline/loader.h"

// The JSON form of a whole loader. docs/reference/formats.md describes it.

namespace feedline {

struct LoaderSpec {
  SourcePtr source;
  std::vector<Op> ops;
  /// The settings are left unparsed, since front ends have some of their own.
  Value settings;
};

LoaderSpec read_spec(const Value& spec);
Value write_spec(const Source& source, const std::vector<Op>& ops, const Settings& settings);

/// Reads a size: a number of bytes, or text such as "2GB". An error's message ends with
/// `more_rules`.
int64_t read_size(const Args& args, std::string_view name, int64_t least = 0,
                  std::string_view more_rules = "");
Settings read_settings(const Value& settings);
Cache read_cache(const Value& cache);
/// Throws ConfigError for a value out of range, or for two that contradict each other.
void check_settings(const Settings& settings);

}  // namespace feedline
