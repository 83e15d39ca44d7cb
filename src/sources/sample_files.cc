#include "sources/sample_files.h"

#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "core/threads/interrupt.h"
#include "io/remote/address.h"

namespace feedline {
namespace {

constexpr int64_t kFilesProbed = 16;

bool has_url(const StringTable& paths) {
  for (int64_t i = 0; i < paths.size(); ++i) {
    if (is_url(paths[i])) return true;
  }
  return false;
}

std::string register_listed_url(std::string_view owner, const std::string& url,
                                const std::string& root, const std::string& table) {
  const std::string bare = remote::Address::parse(url).url;
  const auto is_at = [&](const std::string& own) {
    return is_url(own) && remote::have_one_origin(bare, own);
  };
  // A URL with a null byte goes to `absolute_path`, which rejects it.
  const bool is_own = is_at(root) || is_at(table) || url.find('\0') != std::string::npos;
  return is_own ? absolute_path(owner, url) : remote_storage().register_foreign_url(url);
}

StringTable without_credentials(const StringTable& paths, const std::string& root,
                                const std::string& table) {
  constexpr int64_t kExpectedFilesPerOrigin = 4;
  StringTable registered;
  std::unordered_map<uint64_t, int64_t> urls_by_origin;
  std::unordered_map<uint64_t, uint64_t> query_by_url;
  for (int64_t i = 0; i < paths.size(); ++i) {
    check_interrupt();
    std::string path(paths[i]);
    if (is_url(path)) {
      const uint64_t query = hash(paths[i].substr(query_start(path)));
      path = register_listed_url(fmt::format("sample {}", i), path, root, table);
      // A few files in each bucket can show that a 403 there means a missing key.
      if (++urls_by_origin[hash(std::string_view(path).substr(0, path_start(path)))] <=
              kExpectedFilesPerOrigin &&
          !path.starts_with("http")) {
        remote_storage().expect_file(path);
      }
      if (query_by_url.emplace(hash(path), query).first->second != query) {
        fail<ConfigError>(
            "it lists {} with several queries, but a query counts as credentials and names no "
            "file; give each file a path of its own",
            path);
      }
    }
    registered.add("", path);
  }
  registered.shrink();
  return registered;
}

}  // namespace

std::string listed_path(const std::string& path, const std::string& root,
                        const std::string& table) {
  return is_url(path) ? register_listed_url("a cell", path, root, table) : join_path(root, path);
}

bool is_listed_file(const std::string& path, const std::string& root, const std::string& table) {
  try {
    return is_file(listed_path(path, root, table));
  } catch (const ForbiddenOrMissing&) {
    return false;  // `seem_present` reports it, if it is the credentials' fault.
  }
}

SampleFiles::SampleFiles(std::string root, StringTable paths, const std::string& table)
    : root_(std::move(root)), names_(std::move(paths)) {
  const bool lists_urls = has_url(names_);
  if (lists_urls) names_ = without_credentials(names_, root_, table);
  if (lists_urls || is_url(root_)) remote_stamps_ = std::vector<std::atomic<uint64_t>>(size());
}

void SampleFiles::add(std::string_view folder, std::string_view name,
                      const std::optional<RemoteFile>& listed) {
  names_.add(folder, name);
  if (listed) listed_.push_back(*listed);
}

void SampleFiles::shrink() {
  names_.shrink();
  listed_.shrink_to_fit();
}

FoundFile SampleFiles::operator[](int64_t index) const {
  return {path(index), listed_.empty() ? std::nullopt : std::optional(listed_[index])};
}

std::optional<uint64_t> SampleFiles::stamp(int64_t index, uint64_t rest) const {
  const FoundFile file = (*this)[index];
  const bool takes_request = !remote_stamps_.empty() && is_url(file.path);
  std::optional<uint64_t> stamp = takes_request ? remote_stamps_[index].load() : 0;
  if (stamp == 0U) stamp = file_stamp(file);
  if (!stamp) return std::nullopt;
  if (takes_request) remote_stamps_[index] = *stamp;
  return hash(file.path, mix_bits(*stamp) + rest);
}

bool SampleFiles::seem_present() const {
  const int64_t count = std::min(size(), kFilesProbed);
  std::vector<std::string> some;
  for (int64_t i = 0; i < count; ++i) {
    some.push_back(path(i * size() / count));
    if (is_url(some.back())) remote_storage().expect_file(some.back());
  }
  return std::ranges::any_of(some, is_file);
}

}  // namespace feedline
