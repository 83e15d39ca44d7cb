#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "io/remote/client.h"
#include "io/remote/retry.h"

namespace feedline::remote {

/// Keeps the client's routes for a while, so that a request seldom has to ask it.
class RouteCache {
 public:
  explicit RouteCache(Client& client) : client_(client) {}

  std::shared_ptr<const Route> to(const Address& address);
  /// Asks the client again, and returns whether it has other credentials than those of `refused`.
  bool renew(const Address& address, const Route& refused);
  void forget();

 private:
  struct Entry {
    std::shared_ptr<const Route> route;
    Clock::time_point expiry;
  };

  std::shared_ptr<const Route> ask(const Address& address, int64_t refused_session);

  Client& client_;
  /// By `is_foreign`, login and prefix.
  std::map<std::tuple<bool, std::string, std::string>, Entry> entries_;
};

}  // namespace feedline::remote
