#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/remote/route.h"
#include "io/remote_storage.h"

namespace feedline::remote {

/// What a front end knows about storage services: their settings, credentials and listings. Each
/// call is one attempt, which calls `check_interrupt` and throws what `remote/failures.h` has.
class Client {
 public:
  virtual ~Client() = default;

  /// Throws ConfigError if it cannot serve the scheme of `url`.
  virtual void check_scheme(const std::string& url) = 0;
  virtual std::optional<RemoteFile> find(const Address& address) = 0;
  /// The same for the file that `read` reads, which a signed URL may tell without a request.
  virtual std::optional<RemoteFile> find_for_read(const Address& address) = 0;
  /// It visits nothing unless it succeeds.
  virtual void list(const Address& folder, bool is_deep, const RemoteStorage::Visitor& visit) = 0;
  /// With credentials that last for some minutes. It looks for them anew if `refused_session` is
  /// its present one.
  virtual Route route(const Address& address, int64_t refused_session) = 0;
  /// Looks for credentials anew, if a server has refused the present ones.
  virtual void renew(const Address& address) = 0;
  /// The bytes as they are stored, for files without a route. A `count` of -1 takes them all.
  virtual Array read(const Address& address, int64_t offset, int64_t count) = 0;

  /// As in `remote/signed_urls.h`. It is called for each URL of a table, and must be cheap.
  virtual void forget_signed_urls() = 0;
  /// Tells the user that the server of `url` has asked for a long pause.
  virtual void announce_wait(const std::string& url) = 0;
};

/// Storage that reads by libcurl where it can, and leaves all else to `client`.
std::shared_ptr<RemoteStorage> make_storage(std::unique_ptr<Client> client);

}  // namespace feedline::remote
