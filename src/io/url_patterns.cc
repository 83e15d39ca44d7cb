#include "io/url_patterns.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/fail.h"
#include "core/threads/parallel.h"
#include "io/remote/address.h"

namespace feedline {
namespace {

constexpr std::string_view kWildcards = "*?[";

std::vector<std::string> names_in(std::string_view path) {
  std::vector<std::string> names;
  for (size_t slash = 0; (slash = path.find('/')) != path.npos; path.remove_prefix(slash + 1)) {
    names.emplace_back(path.substr(0, slash));
  }
  names.emplace_back(path);
  return names;
}

// As on a disk, a wildcard matches no hidden name.
bool matches(std::span<const std::string> pattern, std::span<const std::string> names) {
  if (pattern.empty() || names.empty()) return pattern.empty() && names.empty();
  if (pattern[0] == "**" && pattern.size() > 1 && matches(pattern.subspan(1), names)) return true;
  if (fnmatch(pattern[0].c_str(), names[0].c_str(), FNM_PERIOD) != 0) return false;
  const bool goes_deeper = pattern[0] == "**" && names.size() > 1;
  return matches(pattern.subspan(goes_deeper ? 0 : 1), names.subspan(1));
}

// The result only chooses between two error messages, so a server that cannot list is no problem.
bool is_folder(const std::string& url) {
  bool has_entries = false;
  try {
    remote_storage().list(url, false, [&](auto, auto) { has_entries = true; });
  } catch (const Error&) {
    return false;
  }
  return has_entries;
}

[[noreturn]] void refuse_missing(std::string_view owner, const std::string& url) {
  const std::string folder = url.ends_with('/') ? url : url + '/';
  if (!is_folder(folder))
    fail<ConfigError>("{}: cannot open {}: there is no such file", owner, url);
  fail<ConfigError>("{}: {} is a folder; give a pattern for the shards in it, such as {}train-*",
                    owner, url, folder);
}

}  // namespace

RemoteFile as_stored(RemoteFile file) {
  file.is_gzip = false;
  return file;
}

std::string register_pattern(std::string_view owner, const std::string& pattern) {
  const size_t query = query_start(pattern);
  const size_t special = pattern.find_first_of("*?[{", path_start(pattern));
  // `absolute_path` rejects a stray query, before it can pass for a pattern.
  if (special >= query || remote::has_stray_query(pattern)) return absolute_path(owner, pattern);
  const size_t rest = pattern.rfind('/', special) + 1;
  return absolute_folder(owner, pattern.substr(0, rest) + pattern.substr(query)) +
         pattern.substr(rest, query - rest);
}

bool has_wildcard(std::string_view url) {
  return url.find_first_of(kWildcards, path_start(url)) != url.npos;
}

std::vector<FoundFile> match_urls(std::string_view owner, const std::string& pattern) {
  const size_t wildcard = pattern.find_first_of(kWildcards, path_start(pattern));
  const std::string folder = pattern.substr(0, pattern.rfind('/', wildcard) + 1);
  const std::string_view rest = std::string_view(pattern).substr(folder.size());
  const std::vector<std::string> wanted = names_in(rest);
  std::vector<FoundFile> found;
  std::optional<RemoteFile> literal_match;
  const bool is_deep = wanted.size() > 1 || rest == "**";
  remote_storage().list(folder, is_deep, [&](std::string_view path, const RemoteFile& file) {
    if (path.empty() || path.ends_with('/')) return;
    if (path == rest) literal_match = as_stored(file);
    if (matches(wanted, names_in(path)))
      found.push_back({folder + std::string(path), as_stored(file)});
  });
  if (literal_match) return {{pattern, literal_match}};
  if (found.empty()) fail<ConfigError>("{}: no file matches {}", owner, pattern);
  std::ranges::sort(found, {}, &FoundFile::path);
  return found;
}

void look_up_urls(std::string_view owner, std::span<FoundFile> files) {
  std::vector<FoundFile*> unknown;
  for (FoundFile& file : files) {
    if (is_url(file.path) && !file.listed) unknown.push_back(&file);
  }
  parallel_for(std::ssize(unknown), kRequestsInFlight, [&](int64_t i) {
    FoundFile& file = *unknown[i];
    const bool has_name = !file.path.ends_with('/') && path_start(file.path) < file.path.size();
    if (has_name) file.listed = remote_storage().find(file.path);
    if (!file.listed) refuse_missing(owner, file.path);
    file.listed = as_stored(*file.listed);
  });
}

}  // namespace feedline
