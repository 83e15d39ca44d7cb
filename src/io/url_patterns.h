#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

// The part of `find_files` that handles URLs. Each ConfigError starts with `owner`.

namespace feedline {

/// Makes a shard that is stored with Content-Encoding: gzip read like any other compressed shard.
/// InputFile would decode it in memory.
RemoteFile as_stored(RemoteFile file);

/// Returns `pattern` without its credentials, and registers them for everything that it may match.
std::string register_pattern(std::string_view owner, const std::string& pattern);

bool has_wildcard(std::string_view url);
/// Returns the sorted matches of wildcards, from one listing. Throws ConfigError if there are none.
std::vector<FoundFile> match_urls(std::string_view owner, const std::string& pattern);

/// Looks up, in parallel, the URLs that are not `listed` yet. Throws ConfigError unless each is a
/// file.
void look_up_urls(std::string_view owner, std::span<FoundFile> files);

}  // namespace feedline
