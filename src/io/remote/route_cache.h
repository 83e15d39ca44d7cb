#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "io/remote/client.h"
#include "io/remote/retry.h"

namespace feedline::remote {

/// Caches the client's routes for a while, so that a request seldom has to ask the client.
class RouteCache {
 public:
  explicit RouteCache(Client& client) : client_(client) {}

  /// Returns the route to `address`.
  std::shared_ptr<const Route> to(const Address& address);
  /// Asks the client again. Returns whether the credentials now differ from those of `refused`.
  bool renew(const Address& address, const Route& refused);
  void forget();

 private:
  struct Entry {
    std::shared_ptr<const Route> route;
    Clock::time_point expiry;
  };

  /// Returns the cached route, or null.
  std::shared_ptr<const Route> find(const Address& address) const;
  /// Like `ask`, but returns the cached route if that differs from `refused`, which may be null.
  std::shared_ptr<const Route> find_or_ask(const Address& address, const Route* refused);
  std::shared_ptr<const Route> ask(const Address& address, int64_t refused_session);

  Client& client_;
  /// The key is `Address::is_foreign`, the login and the route's prefix.
  std::map<std::tuple<bool, std::string, std::string>, Entry> entries_;
};

}  // namespace feedline::remote
