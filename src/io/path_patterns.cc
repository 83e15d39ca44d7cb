#include "io/path_patterns.h"

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "core/threads/interrupt.h"
#include "io/file.h"
#include "io/url_patterns.h"

namespace feedline {
namespace {

constexpr int kMaxBraces = 32;
constexpr size_t kUrlsLookedUpAtOnce = 512;
constexpr size_t kMaxUncheckedNames = 1 << 21;

// glob() gives its callback no context.
thread_local std::string unreadable_folder;

int note_unreadable(const char* folder, int error) {
  const bool is_harmless =
      error == ENOENT || error == ENOTDIR || std::string_view(folder).ends_with("lost+found");
  if (is_harmless) return 0;
  unreadable_folder = fmt::format("{}: {}", folder, std::generic_category().message(error));
  return 1;
}

class Expansion {
 public:
  Expansion(std::string_view owner, bool checks_names)
      : owner_(owner), checks_names_(checks_names) {}

  std::vector<FoundFile> run(const std::vector<std::string>& patterns) {
    if (patterns.empty()) fail<ConfigError>("{}: paths is empty; give at least one file", owner_);
    for (const std::string& pattern : patterns) {
      if (pattern.find("}.tar::") != std::string::npos) {
        fail<ConfigError>(
            "{}: \"::\" does not join patterns; give a list of them, or a Mix of sources", owner_);
      }
      is_in_braces_ = false;
      add(is_url(pattern) ? register_url(pattern) : pattern);
    }
    look_up();
    return std::move(files_);
  }

 private:
  std::string register_url(const std::string& pattern) {
    std::string registered = register_pattern(owner_, pattern);
    const std::string query = pattern.substr(query_start(pattern));
    const bool varies = query.find('{') != std::string::npos;
    if (varies || queries_.emplace(registered, query).first->second != query) {
      fail<ConfigError>(
          "{}: {} has several queries, but a query counts as credentials and names no file; give "
          "each file a path of its own",
          owner_, registered);
    }
    return registered;
  }

  // Names are looked up soon after they are made, so that a huge range stops at its first gap.
  void add(const std::string& pattern) {
    check_interrupt();
    is_url(pattern) ? add_remote(pattern) : add_local(pattern);
  }

  void add_remote(const std::string& pattern) {
    if (std::ranges::count(pattern, '{') <= kMaxBraces && add_braces(pattern)) return;
    if (has_wildcard(pattern)) {
      std::ranges::move(match_urls(owner_, pattern), std::back_inserter(files_));
    } else {
      files_.push_back({pattern});
    }
    if (files_.size() - looked_up_ >= kUrlsLookedUpAtOnce) look_up();
  }

  void look_up() {
    if (checks_names_) {
      look_up_urls(owner_, std::span(files_).subspan(looked_up_));
    } else if (files_.size() > kMaxUncheckedNames) {
      fail<ConfigError>("{}: paths names over {} files", owner_, kMaxUncheckedNames);
    }
    looked_up_ = files_.size();
  }

  void add_local(const std::string& pattern) {
    const std::string path = absolute_path(owner_, pattern);
    std::error_code error;
    const auto status = std::filesystem::status(path, error);
    if (is_directory(status)) {
      fail<ConfigError>("{}: {} is a folder; give a pattern for the shards in it, such as {}",
                        owner_, path, (std::filesystem::path(pattern) / "train-*").string());
    }
    if (exists(status)) {
      files_.push_back({path});
    } else if (pattern.starts_with("pipe:")) {
      fail<ConfigError>("{}: only files can be read, not a pipe: command; give its path or URL",
                        owner_);
    } else if (std::ranges::count(pattern, '{') > kMaxBraces || !add_braces(pattern)) {
      if (pattern.find_first_of("*?[") != std::string::npos) return add_matches(pattern);
      if (checks_names_ || !is_in_braces_) {
        fail<ConfigError>("{}: cannot open {}: {}", owner_, path, error.message());
      }
      files_.push_back({path});
      look_up();
    }
  }

  // Expands the first braces that hold a list or a range, and returns whether there were any.
  bool add_braces(const std::string& pattern) {
    for (size_t open = pattern.find('{'); open != std::string::npos;
         open = pattern.find('{', open + 1)) {
      std::vector<std::string> choices(1);
      size_t at = open + 1;
      for (int depth = 0; at < pattern.size() && (depth > 0 || pattern[at] != '}'); ++at) {
        depth += static_cast<int>(pattern[at] == '{') - static_cast<int>(pattern[at] == '}');
        if (depth == 0 && pattern[at] == ',') {
          choices.emplace_back();
        } else {
          choices.back() += pattern[at];
        }
      }
      if (at == pattern.size()) continue;
      is_in_braces_ = true;
      const std::string before = pattern.substr(0, open);
      const std::string after = pattern.substr(at + 1);
      if (choices.size() > 1) {
        for (const auto& choice : choices) add(fmt::format("{}{}{}", before, choice, after));
        return true;
      }
      if (add_range(before, choices[0], after)) return true;
    }
    return false;
  }

  bool add_range(std::string_view before, std::string_view range, std::string_view after) {
    const size_t dots = range.find("..");
    if (dots == std::string_view::npos) return false;
    const std::string_view from = range.substr(0, dots);
    const std::string_view to = range.substr(dots + 2);
    const auto first = parse_number<uint32_t>(from);
    const auto last = parse_number<uint32_t>(to);
    if (!first || !last) return false;
    const auto is_padded = [](std::string_view text) { return text.size() > 1 && text[0] == '0'; };
    const size_t width = is_padded(from) || is_padded(to) ? std::max(from.size(), to.size()) : 1;
    for (int64_t number = *first;; number += *first < *last ? 1 : -1) {
      add(fmt::format("{}{:0{}}{}", before, number, width, after));
      if (number == *last) return true;
    }
  }

  // Returns the matches of a glob. Folders end in a slash.
  std::set<std::string> matches(const std::string& pattern) const {
    check_interrupt();
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> cleanup(&found, globfree);
    if (glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK, note_unreadable, &found) == GLOB_ABORTED) {
      fail<ConfigError>("{}: cannot list {}; narrow the pattern", owner_, unreadable_folder);
    }
    return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
  }

  // Expands "**" to no folder, then to one, and so on while there are folders that deep.
  std::set<std::string> deep_matches(const std::string& pattern) const {
    const size_t stars = ('/' + pattern + '/').find("/**/");
    if (stars == std::string::npos) return matches(pattern);
    const std::string rest = stars + 2 == pattern.size() ? "*" : pattern.substr(stars + 3);
    std::set<std::string> found;
    std::set<std::filesystem::path> visited;
    for (std::string start = pattern.substr(0, stars);;) {
      found.merge(deep_matches(start + rest));
      std::set<std::string> folders = matches(start += "*/");
      // An older glob() gives links to files too.
      std::erase_if(folders, [](const std::string& name) { return !name.ends_with('/'); });
      if (folders.empty()) return found;
      for (const std::string& folder : folders) {
        std::error_code error;
        if (visited.insert(std::filesystem::canonical(folder, error)).second || error) continue;
        fail<ConfigError>("{}: a link leads ** to {} a second time; narrow the pattern", owner_,
                          folder);
      }
    }
  }

  void add_matches(const std::string& pattern) {
    const auto before = files_.size();
    for (const std::string& match : deep_matches(pattern)) {
      if (!match.ends_with('/')) files_.push_back({absolute_path(owner_, match)});
    }
    if (files_.size() == before) {
      fail<ConfigError>("{}: no file matches {}", owner_, absolute_path(owner_, pattern));
    }
  }

  std::string_view owner_;
  bool checks_names_;
  bool is_in_braces_ = false;
  std::vector<FoundFile> files_;
  size_t looked_up_ = 0;
  std::map<std::string, std::string> queries_;
};

}  // namespace

std::vector<FoundFile> find_files(std::string_view owner,
                                  const std::vector<std::string>& patterns) {
  return Expansion(owner, true).run(patterns);
}

std::vector<FoundFile> name_files(std::string_view owner,
                                  const std::vector<std::string>& patterns) {
  return Expansion(owner, false).run(patterns);
}

std::vector<std::string> expand_paths(std::string_view owner,
                                      const std::vector<std::string>& patterns) {
  std::vector<std::string> paths;
  for (FoundFile& file : find_files(owner, patterns)) paths.push_back(std::move(file.path));
  return paths;
}

}  // namespace feedline
