#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <thread>

#include "core/fail.h"
#include "io/file.h"
#include "io/remote_storage.h"

namespace feedline::test {

/// Serves a local folder as the host "store.invalid", under any scheme, and counts the requests.
class FakeStorage final : public RemoteStorage {
 public:
  static constexpr std::string_view kRoot = "://store.invalid/";

  explicit FakeStorage(std::string folder) : folder_(std::move(folder)) {}

  std::string register_url(const std::string& url) override {
    const size_t user = url.rfind('@', path_start(url));
    const std::string bare = url.substr(0, query_start(url));
    return user == std::string::npos ? bare
                                     : url.substr(0, url.find("://") + 3) + bare.substr(user + 1);
  }

  std::optional<RemoteFile> find(const std::string& url) override {
    return status(begin_request(url, finds));
  }

  void list(const std::string& folder, bool is_deep, const Visitor& visit) override {
    const std::string path = begin_request(folder, listings);
    std::error_code missing;
    for (std::filesystem::recursive_directory_iterator at(path, missing), end; at != end; ++at) {
      const std::string name = at->path().string().substr(path.size());
      if (!is_deep) at.disable_recursion_pending();
      if (const auto file = status(at->path())) {
        visit(name, *file);
      } else if (!is_deep || is_empty(at->path())) {  // An empty one has a marker.
        visit(name + '/', {});
      }
    }
  }

  Array read(const std::string& url, int64_t at_most) override {
    Array content = read_file(begin_request(url, reads), at_most);
    bytes += content.size();
    return content;
  }

  void read_at(const std::string& url, const RemoteFile& file, int64_t offset, void* out,
               int64_t count) override {
    const std::string path = begin_request(url, reads);
    if (status(path).value_or(RemoteFile()).version != file.version) {
      throw DataError("the file has changed");
    }
    InputFile(path).read_at(offset, out, count);
    bytes += count;
  }

  /// Returns the number of requests since the last call.
  int64_t take_requests() { return finds.exchange(0) + listings.exchange(0) + reads.exchange(0); }

  std::atomic<int64_t> finds = 0;
  std::atomic<int64_t> listings = 0;
  std::atomic<int64_t> reads = 0;
  std::atomic<int64_t> bytes = 0;
  std::atomic<int64_t> requests_until_down = INT64_MAX;
  std::atomic<bool> tells_versions = true;
  std::atomic<bool> is_slow = false;
  /// Whether a slow request has begun while another was under way.
  std::atomic<bool> has_overlapped = false;

 private:
  // Returns the local path.
  std::string begin_request(const std::string& url, std::atomic<int64_t>& counter) {
    // A disk would resolve these, and a store does not.
    const size_t root = url.find(kRoot);
    if (root == std::string::npos || query_start(url) < url.size() ||
        url.find("./") != std::string::npos) {
      fail<Error>("{} is not as register_url() gave it", url);
    }
    if (requests_until_down-- <= 0) fail<Error>("the server of {} is down", url);
    ++counter;
    if (is_slow) {
      if (++under_way_ > 1) has_overlapped = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      --under_way_;
    }
    return folder_ + '/' + url.substr(root + kRoot.size());
  }

  std::optional<RemoteFile> status(const std::string& path) const {
    if (!is_file(path)) return std::nullopt;
    const InputFile file(path);
    return RemoteFile{file.size, tells_versions ? static_cast<uint64_t>(file.modified) : 0};
  }

  std::string folder_;
  std::atomic<int> under_way_ = 0;
};

}  // namespace feedline::test
