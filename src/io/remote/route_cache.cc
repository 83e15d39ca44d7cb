#include "io/remote/route_cache.h"

#include <fmt/format.h>

#include "io/http/libcurl.h"
#include "io/remote/single_flight.h"
#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

// The services' clients renew a token at least 5 minutes before it expires.
constexpr std::chrono::seconds kLifetime{60};
// A list of files may name a new host on every line.
constexpr size_t kMaxEntries = 4096;

}  // namespace

std::shared_ptr<const Route> RouteCache::to(const Address& address) {
  if (libcurl() == nullptr) return std::make_shared<Route>();
  return find_or_ask(address, nullptr);
}

bool RouteCache::renew(const Address& address, const Route& refused) {
  return !find_or_ask(address, &refused)->has_credentials_of(refused);
}

std::shared_ptr<const Route> RouteCache::find(const Address& address) const {
  const auto lock = lock_remote_state();
  // No prefix starts with another, so only the last one before the URL can match.
  const auto next = entries_.upper_bound({address.is_foreign, address.login, address.url});
  if (next == entries_.begin()) return nullptr;
  const auto& [key, entry] = *std::prev(next);
  const auto& [is_foreign, login, prefix] = key;
  const bool matches =
      is_foreign == address.is_foreign && login == address.login && address.url.starts_with(prefix);
  return matches && Clock::now() < entry.expiry ? entry.route : nullptr;
}

std::shared_ptr<const Route> RouteCache::find_or_ask(const Address& address, const Route* refused) {
  const auto usable = [&] {
    const std::shared_ptr<const Route> route = find(address);
    return route && refused != nullptr && route->has_credentials_of(*refused) ? nullptr : route;
  };
  if (auto route = usable()) return route;
  // If the leader fails, the others ask at the same time, rather than each failing in its turn.
  const SingleFlight flight(fmt::format("route to {}", origin_of(address.url)));
  if (auto route = usable()) return route;
  return ask(address, refused != nullptr ? refused->session : 0);
}

void RouteCache::forget() {
  const auto lock = lock_remote_state();
  entries_.clear();
}

std::shared_ptr<const Route> RouteCache::ask(const Address& address, int64_t refused_session) {
  auto route = std::make_shared<const Route>(client_.route(address, refused_session));
  if (!address.url.starts_with(route->prefix)) fail_as_missing();  // As for a bucket with no key.
  const auto lock = lock_remote_state();
  if (entries_.size() >= kMaxEntries) entries_.clear();
  entries_[{address.is_foreign, address.login, route->prefix}] = {route, Clock::now() + kLifetime};
  return route;
}

}  // namespace feedline::remote
