#pragma once

#include <optional>
#include <span>
#include <type_traits>
#include <unordered_set>

#include "io/http/download.h"
#include "io/remote/client.h"
#include "io/remote/known_files.h"
#include "io/remote/route_cache.h"

namespace feedline::remote {

/// Makes the requests of a RemoteStorage: by libcurl or by the client, with retries, and with new
/// credentials when the old ones are refused. Its functions throw what RemoteStorage's do.
class Reader {
 public:
  explicit Reader(Client& client) : client_(client), routes_(client) {}

  /// Reads the settings again, and forgets what may be out of date for a source that is opened now.
  void refresh();
  RetryPolicy patience() const;
  void expect_file(const Address& address) { witnesses_.add(address); }

  std::optional<RemoteFile> find(const Address& address);
  void list(const Address& folder, bool is_deep, const RemoteStorage::Visitor& visit);
  Array read(const Address& address, int64_t at_most);
  void read_at(const Address& address, const RemoteFile& file, int64_t offset, std::span<char> out);

 private:
  enum class Purpose : uint8_t { kFind, kList, kRead };

  /// Only for `kRead` may `attempt` get a route with a base.
  template <typename Attempt>
  std::invoke_result_t<Attempt, Route, Seconds> request(const Address& address, Purpose purpose,
                                                        Attempt attempt);
  /// Whether another attempt may have other credentials than the one by `refused`.
  bool renew(const Address& address, const Route& refused);
  Probed probe(const Address& address, const Route& route, Seconds timeout);

  Body read_stored(const Address& address, int64_t at_most);
  Body read_by_client(const Address& address, int64_t at_most);
  void read_range_by_client(const Address& address, const RemoteFile& file, int64_t offset,
                            std::span<char> out);
  void check_version(const Address& address, const RemoteFile& file, uint64_t version);

  Client& client_;
  RouteCache routes_;
  KnownFiles witnesses_;
  // These two need the tables' lock.
  RetryPolicy patience_;
  std::unordered_set<uint64_t> aliases_;
};

}  // namespace feedline::remote
