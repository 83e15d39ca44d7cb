#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "feedline/array.h"
#include "feedline/error.h"
#include "feedline/value.h"

// Files that lie behind a URL, such as s3://bucket/key.

namespace feedline {

struct RemoteFile {
  int64_t size = 0;
  /// Changes with the content: a hash of the ETag, or else of the time. 0 if neither is known.
  uint64_t version = 0;
  /// It is stored with Content-Encoding: gzip. `size` and `read_at` are then about the stored
  /// bytes, while `read` decodes them.
  bool is_gzip = false;

  /// False if the size or the version shows that it differs.
  bool may_equal(const RemoteFile& other) const {
    return size == other.size && (version == 0 || other.version == 0 || version == other.version);
  }
};

/// A refusal that S3 also gives for a missing file, where no other file could tell which it is.
class ForbiddenOrMissing : public Error {
 public:
  using Error::Error;
};

/// Any thread may call it, and so may a forked child. It retries by itself, and calls
/// `check_interrupt` while it waits.
///
/// A file that is missing or too short is a DataError with the cause alone. Whatever is no fault of
/// the file, such as a refusal or a server that stays down, is an Error that names the URL: such a
/// sample must be neither replaced nor skipped.
class RemoteStorage {
 public:
  using Visitor = std::function<void(std::string_view relative_path, const RemoteFile& file)>;

  virtual ~RemoteStorage() = default;

  /// `url` without its credentials: a user, a password or a query. They are kept for requests to it
  /// and to what lies below it. The other functions take only what this returns, or a URL below it.
  virtual std::string adopt(const std::string& url) = 0;
  /// The same for a URL that a dataset lists on another host than its own. The user did not choose
  /// that host, so it gets no credentials from the settings.
  virtual std::string adopt_foreign(const std::string& url) { return adopt(url); }
  /// `url` with the part of its query that a spec must keep, such as the version of an object.
  virtual std::string for_spec(const std::string& url) { return url; }
  /// Names a file that is likely to be there. If another is refused, it can show whether the
  /// credentials are at fault.
  virtual void expect_file(const std::string& /*url*/) {}

  /// Nothing if there is no such file.
  virtual std::optional<RemoteFile> find(const std::string& url) = 0;
  /// Visits the files in `folder`, which ends with a slash, in any order: none if it is missing.
  /// Unless `is_deep`, it visits each subfolder in place of its files, with a slash at the end.
  virtual void list(const std::string& folder, bool is_deep, const Visitor& visit) = 0;

  /// The whole file, or only the first `at_most` bytes, in one request. It refuses to read more
  /// than `kMaxFileBytes`.
  virtual Array read(const std::string& url, int64_t at_most) = 0;
  /// Exactly `count` bytes. Throws DataError if the server shows that it is no longer `file`.
  virtual void read_at(const std::string& url, const RemoteFile& file, int64_t offset, void* out,
                       int64_t count) = 0;

  virtual void close_idle_connections() {}
};

/// Whether `path` starts with a scheme and "://", or with a chain such as "simplecache::s3://".
bool is_url(std::string_view path);

/// A front end gives one, before any source is opened.
void set_remote_storage(std::shared_ptr<RemoteStorage> storage);
/// Throws ConfigError if there is none.
RemoteStorage& remote_storage();

/// A source's spec as it leaves the process, with `RemoteStorage::for_spec` applied to its URLs.
Value with_url_versions(const Value& spec);
/// Closes the connections that no request is using. A loader calls it when it is closed.
void close_idle_connections();

}  // namespace feedline
