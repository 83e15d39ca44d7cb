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

/// What a server reports about a file.
struct RemoteFile {
  int64_t size = 0;
  /// A hash of the ETag, or else of the modification time. It is 0 if neither is known.
  uint64_t version = 0;
  /// Whether the file is stored with Content-Encoding: gzip. `size` and `read_at` then refer to the
  /// stored bytes, while `read` decodes them.
  bool is_gzip = false;

  /// Returns false if the size or the version shows that the files differ.
  bool may_equal(const RemoteFile& other) const {
    return size == other.size && (version == 0 || other.version == 0 || version == other.version);
  }
};

/// Thrown for a refusal that S3 also gives for a missing file, if no known file could tell which it
/// is.
class ForbiddenOrMissing : public Error {
 public:
  using Error::Error;
};

/// Reads files behind URLs. Any thread may use it, and so may a forked child. It retries by itself,
/// and calls `check_interrupt` while it waits.
///
/// A file that is missing or too short throws DataError with only the cause. Anything that is not
/// the file's fault, such as a refusal or a server that stays down, throws an Error that names the
/// URL, because such a sample must be neither replaced nor skipped.
class RemoteStorage {
 public:
  using Visitor = std::function<void(std::string_view relative_path, const RemoteFile& file)>;

  virtual ~RemoteStorage() = default;

  /// Returns `url` without its credentials (a user, a password or a query), and remembers them for
  /// requests to it and to what lies below it. The other functions take only what this returns, or
  /// a URL below it.
  virtual std::string register_url(const std::string& url) = 0;
  /// Like `register_url`, for a URL that a dataset lists on a host other than its own. The user did
  /// not choose that host, so it gets no credentials from the settings.
  virtual std::string register_foreign_url(const std::string& url) { return register_url(url); }
  /// These two serve a URL as a sample's cell has it, with its credentials. They register nothing,
  /// since there may be any number of such URLs. `is_foreign` is as for `register_foreign_url`.
  virtual Array read_unregistered(const std::string& url, bool /*is_foreign*/) {
    return read(url, INT64_MAX);
  }
  virtual std::optional<RemoteFile> find_unregistered(const std::string& url, bool /*is_foreign*/) {
    return find(url);
  }
  /// Returns `url` with the part of its query that a spec must keep, such as an object's version.
  virtual std::string for_spec(const std::string& url) { return url; }
  /// Notes a file that is likely to exist. If another file is refused, this one can show whether
  /// the credentials are at fault.
  virtual void expect_file(const std::string& /*url*/) {}

  /// Returns a file's size and version, or nothing if there is no such file.
  virtual std::optional<RemoteFile> find(const std::string& url) = 0;
  /// Like `find`, for a file that is not worth a second request. It neither retries nor looks into
  /// a refusal.
  virtual std::optional<RemoteFile> find_once(const std::string& url) { return find(url); }
  /// Visits the files in `folder`, which ends with a slash, in any order. A missing folder has
  /// none. Unless `is_deep`, it visits each subfolder, with a slash at the end, in place of that
  /// subfolder's files.
  virtual void list(const std::string& folder, bool is_deep, const Visitor& visit) = 0;

  /// Reads the whole file, or only its first `at_most` bytes, in one request. It refuses to read
  /// more than `kMaxFileBytes`.
  virtual Array read(const std::string& url, int64_t at_most) = 0;
  /// Reads exactly `count` bytes. Throws DataError if the server shows that the file differs from
  /// `file`.
  virtual void read_at(const std::string& url, const RemoteFile& file, int64_t offset, void* out,
                       int64_t count) = 0;

  virtual void close_idle_connections() {}
};

/// Returns whether `path` starts with a scheme and "://", or with a chain such as
/// "simplecache::s3://".
bool is_url(std::string_view path);

/// Sets the process's storage. A front end calls it before any source is opened.
void set_remote_storage(std::shared_ptr<RemoteStorage> storage);
/// Returns the process's storage. Throws ConfigError if none has been set.
RemoteStorage& remote_storage();

/// Applies `RemoteStorage::for_spec` to each URL in a source's spec, before the spec leaves the
/// process.
Value with_url_versions(const Value& spec);
/// Closes the connections that no request is using. A loader calls it when it is closed.
void close_idle_connections();

}  // namespace feedline
