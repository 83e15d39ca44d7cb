#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/remote/route.h"
#include "io/remote_storage.h"

namespace feedline::remote {

/// The front end's access to storage services: their settings, credentials and listings. Each call
/// is one attempt, which calls `check_interrupt` and throws the errors of `remote/failures.h`.
/// A fiber may make the call.
class Client {
 public:
  virtual ~Client() = default;

  /// Throws ConfigError if it cannot serve the scheme of `url`.
  virtual void check_scheme(const std::string& url) = 0;
  /// Returns a file's size and version, or nothing if it is missing.
  virtual std::optional<RemoteFile> find(const Address& address) = 0;
  /// Like `find`, for the version of the file that `read` reads. A signed URL may give that without
  /// a request.
  virtual std::optional<RemoteFile> find_for_read(const Address& address) = 0;
  /// Lists a folder, as `RemoteStorage::list` does. It visits nothing unless it succeeds.
  virtual void list(const Address& folder, bool is_deep, const RemoteStorage::Visitor& visit) = 0;
  /// Returns the route to `address`, with credentials that last for some minutes. If
  /// `refused_session` is the client's current session, it first looks for new credentials.
  virtual Route route(const Address& address, int64_t refused_session) = 0;
  /// Looks for new credentials, after a server has refused the current ones.
  virtual void renew(const Address& address) = 0;
  /// Reads the bytes as they are stored, for files without a route. A `count` of -1 reads them all.
  virtual Array read(const Address& address, int64_t offset, int64_t count) = 0;

  /// Forgets the client's signed URLs; see `remote/signed_urls.h`. It is called for each URL in a
  /// table, and must be cheap.
  virtual void forget_signed_urls() = 0;
  /// Tells the user that the server of `url` has asked for a long pause.
  virtual void announce_wait(const std::string& url) = 0;
};

/// Makes a storage that reads through libcurl where it can, and leaves all else to `client`.
std::shared_ptr<RemoteStorage> make_storage(std::unique_ptr<Client> client);

}  // namespace feedline::remote
