#include "sources/records/path_patterns.h"

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "core/fail.h"
#include "core/file.h"
#include "core/interrupt.h"
#include "sources/text.h"

namespace feedline {
namespace {

constexpr int kMostBraces = 32;

class Expansion {
 public:
  explicit Expansion(std::string_view owner) : owner_(owner) {}

  // Each name is looked up as soon as it is made, so that a huge range stops at its first gap.
  void add(const std::string& pattern) {
    check_interrupt();
    const std::string path = absolute_path(owner_, pattern);
    std::error_code error;
    const auto status = std::filesystem::status(path, error);
    if (is_directory(status)) {
      fail<ConfigError>("{}: {} is a folder; give a pattern for the shards in it, such as {}",
                        owner_, path, (std::filesystem::path(pattern) / "train-*").string());
    }
    if (exists(status)) {
      paths.push_back(path);
    } else if (pattern.find("://") != std::string::npos || pattern.starts_with("pipe:")) {
      fail<ConfigError>("{}: only files can be read, got {}; copy or mount it", owner_, pattern);
    } else if (std::ranges::count(pattern, '{') > kMostBraces || !add_braces(pattern)) {
      if (pattern.find_first_of("*?[") == std::string::npos) {
        fail<ConfigError>("{}: cannot open {}: {}", owner_, path, error.message());
      }
      add_matches(pattern);
    }
  }

  std::vector<std::string> paths;

 private:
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

  void add_matches(const std::string& pattern) {
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> cleanup(&found, globfree);
    glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK, nullptr, &found);
    const auto before = std::ssize(paths);
    for (const std::string match : std::span(found.gl_pathv, found.gl_pathc)) {
      if (!match.ends_with('/')) paths.push_back(absolute_path(owner_, match));
    }
    if (std::ssize(paths) == before) {
      fail<ConfigError>("{}: no file matches {}", owner_, absolute_path(owner_, pattern));
    }
    std::sort(paths.begin() + before, paths.end());
  }

  std::string_view owner_;
};

}  // namespace

std::vector<std::string> expand_paths(std::string_view owner,
                                      const std::vector<std::string>& patterns) {
  if (patterns.empty()) fail<ConfigError>("{}: paths is empty; give at least one file", owner);
  Expansion expansion(owner);
  for (const std::string& pattern : patterns) expansion.add(pattern);
  return std::move(expansion.paths);
}

}  // namespace feedline
