#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

// What `find_files` does for URLs. `owner` starts each ConfigError.

namespace feedline {

/// `pattern` without its credentials, which then serve for all that it may match.
std::string adopt_pattern(std::string_view owner, const std::string& pattern);

bool has_wildcard(std::string_view url);
/// The matches of wildcards, sorted, from one listing. There must be some.
std::vector<FoundFile> match_urls(std::string_view owner, const std::string& pattern);

/// Asks, for many at once, about the URLs that are not `listed` yet. Each must be a file.
void look_up_urls(std::string_view owner, std::span<FoundFile> files);

}  // namespace feedline
