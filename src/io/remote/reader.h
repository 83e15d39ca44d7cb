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

/// Makes the requests of a RemoteStorage, through libcurl or the client. It retries, and renews
/// credentials that are refused. Its functions throw the same errors as those of RemoteStorage.
class Reader {
 public:
  explicit Reader(Client& client) : client_(client), routes_(client) {}

  /// Reads the settings again, and forgets routes and signed URLs, which may be stale for a new
  /// source.
  void refresh();
  RetryPolicy retry_policy() const;
  void expect_file(const Address& address) { known_files_.add(address); }

  std::optional<RemoteFile> find(const Address& address);
  std::optional<RemoteFile> find_once(const Address& address);
  void list(const Address& folder, bool is_deep, const RemoteStorage::Visitor& visit);
  Array read(const Address& address, int64_t at_most);
  void read_at(const Address& address, const RemoteFile& file, int64_t offset, std::span<char> out);

 private:
  enum class Purpose : uint8_t { kFind, kList, kRead };

  /// Calls `attempt` with retries. Only for `kRead` may it get a route with a base.
  template <typename Attempt>
  std::invoke_result_t<Attempt, Route, Seconds> request(const Address& address, Purpose purpose,
                                                        Attempt attempt);
  /// Renews the credentials that were refused in an attempt that `began` then. Returns whether they
  /// may now differ from those of `refused`.
  bool renew(const Address& address, const Route& refused, Clock::time_point began);
  ProbeResult probe(const Address& address, const Route& route, Seconds timeout);

  Body read_stored(const Address& address, int64_t at_most);
  Body read_by_client(const Address& address, int64_t at_most);
  void read_range_by_client(const Address& address, const RemoteFile& file, int64_t offset,
                            std::span<char> out);
  void check_version(const Address& address, const RemoteFile& file, uint64_t version);

  Client& client_;
  RouteCache routes_;
  KnownFiles known_files_;
  // `lock_remote_state` guards these two.
  RetryPolicy policy_;
  /// Hashes of download versions that are known to mean the same as a listing's version.
  std::unordered_set<uint64_t> aliases_;
};

}  // namespace feedline::remote
