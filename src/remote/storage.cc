#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/fail.h"
#include "core/hash.h"
#include "remote/client.h"
#include "remote/download.h"
#include "remote/libcurl.h"
#include "remote/routes.h"
#include "remote/tables_lock.h"

namespace feedline::remote {
namespace {

// Of a file that is opened with two queries.
constexpr int64_t kComparedBytes = 1 << 20;

bool is_same(const RemoteFile& one, const RemoteFile& other) {
  const bool has_versions = one.version != 0 && other.version != 0;
  return one.size == other.size && (!has_versions || one.version == other.version);
}

// Such as fsspec's zip://a::s3://b/c.zip, to which no name can be appended.
bool is_chain(std::string_view url) {
  const size_t joint = url.rfind("::");
  return joint != std::string_view::npos && is_url(url.substr(joint + 2));
}

class Storage final : public RemoteStorage {
 public:
  explicit Storage(std::unique_ptr<Client> client)
      : client_(std::move(client)), routes_(*client_) {}

  std::string adopt(const std::string& url) override {
    Address address = Address::parse(url);
    const std::string scheme = address.url.substr(0, address.url.find(':'));
    if (is_chain(url)) {
      fail<ConfigError>("{}:: cannot be chained to another URL; give that URL alone", scheme);
    }
    if (has_stray_query(url)) {
      fail<ConfigError>(
          "{}:// takes no query, such as ?key=value; give credentials in fsspec's settings, or "
          "write * for a wildcard",
          scheme);
    }
    const Patience patience = Patience::from_environment();
    bool is_known = false;
    {
      const auto lock = lock_tables();
      patience_ = patience;
      is_known = schemes_.contains(scheme);
    }
    if (!is_known) {
      retrying(address.url, [&] { client_->check_scheme(address.url); });
      libcurl();  // Now, rather than on a worker while the process forks.
      const auto lock = lock_tables();
      schemes_.insert(scheme);
    }
    routes_.forget();  // The settings may have changed.
    for (const Address& rival : keyring_.rivals(address)) refuse_namesake(address, rival);
    // A new login must not take an earlier source's query away.
    if (address.query.empty() && !address.login.empty() && !keyring_.rivals(address).empty()) {
      address.query = keyring_.complete(address.url).query;
    }
    keyring_.add(address);
    return address.url;
  }

  std::optional<RemoteFile> find(const std::string& url) override {
    const Address address = keyring_.complete(url);
    return retrying(url, [&] { return client_->find(address); });
  }

  void list(const std::string& folder, bool is_deep, const Visitor& visit) override {
    const Address address = keyring_.complete(folder);
    retrying(folder, [&] { client_->list(address, is_deep, visit); });
  }

  Array read(const std::string& url, int64_t at_most) override {
    return read_start(keyring_.complete(url), at_most);
  }

  void read_at(const std::string& url, const RemoteFile& file, int64_t offset, void* out,
               int64_t count) override {
    if (count == 0) return;
    if (offset < 0 || count < 0 || offset > file.size - count) {
      throw DataError("the file ends too early");
    }
    const Address address = keyring_.complete(url);
    const std::span<char> bytes(static_cast<char*>(out), count);
    by_route(address, [&](const Route& route, Seconds timeout) {
      if (route.base.empty()) return read_range_by_client(address, file, offset, bytes);
      const uint64_t version = download_range(route, address, timeout, file.size, offset, bytes);
      check_version(address, file, version);
    });
  }

 private:
  Patience patience() const {
    const auto lock = lock_tables();
    return patience_;
  }

  template <typename Attempt>
  std::invoke_result_t<Attempt> retrying(const std::string& url, Attempt attempt) const {
    return with_retries(url, patience(), attempt);
  }

  template <typename Attempt>
  std::invoke_result_t<Attempt, Route, Seconds> by_route(const Address& address, Attempt attempt) {
    const Patience limits = patience();
    return with_retries(address.url, limits, [&] {
      auto route = routes_.to(address);
      try {
        return attempt(*route, limits.timeout);
      } catch (const Refusal&) {
        route = route->base.empty() ? nullptr : routes_.renewed(address, *route);
        if (!route) throw;
      }
      return attempt(*route, limits.timeout);
    });
  }

  Array read_start(const Address& address, int64_t at_most) {
    return by_route(address, [&](const Route& route, Seconds timeout) {
      return route.base.empty() ? read_by_client(address, at_most)
                                : download_start(route, address, timeout, at_most);
    });
  }

  // A query is no part of a name, so all sources of one URL get the same query.
  void refuse_namesake(const Address& address, Address rival) {
    Address own{rival.url, address.login, address.query};
    for (Address* each : {&own, &rival}) {
      if (each->login.empty() && each->query.empty()) {
        each->login = keyring_.complete(each->url).login;
      }
    }
    if (are_one_file(own, rival)) return;
    fail<ConfigError>(
        "this process has two URLs for {} that differ only in the query, which is no part of a "
        "name, and they may be different files; give each a path of its own, or the same query, "
        "or open them in separate processes",
        rival.url);
  }

  bool are_one_file(const Address& one, const Address& other) {
    // A URL that is refused without a query has no content of its own. Specs hold such URLs.
    bool needs_query = false;
    const auto look = [&](const Address& which) {
      return retrying(which.url, [&]() -> std::optional<RemoteFile> {
        try {
          return client_->find(which);
        } catch (const Refusal&) {
          needs_query = needs_query || which.query.empty();
          return {};
        } catch (const Failure&) {
          return {};
        }
      });
    };
    const std::optional<RemoteFile> first = look(one);
    const std::optional<RemoteFile> second = look(other);
    // Not for a folder, whose files may be public although its index is not.
    if (needs_query) return first || second;
    if (!first || !second || !is_same(*first, *second)) return false;
    if (first->size > kComparedBytes && (first->version == 0 || second->version == 0)) return false;
    // A version may be no more than a time, which two files can share.
    const Array start = read_start(one, kComparedBytes);
    const Array other_start = read_start(other, kComparedBytes);
    return std::ranges::equal(start.bytes(), other_start.bytes());
  }

  // A server may tag a download otherwise than its listing. The listing decides, once for each tag.
  void check_version(const Address& address, const RemoteFile& file, uint64_t version) {
    if (version == file.version || version == 0 || file.version == 0) return;
    const uint64_t alias = hash(address.url, mix_bits(version) ^ file.version);
    if (const auto lock = lock_tables(); aliases_.contains(alias)) return;
    check_unchanged(address, file);
    const auto lock = lock_tables();
    aliases_.insert(alias);
  }

  void check_unchanged(const Address& address, const RemoteFile& file) {
    const std::optional<RemoteFile> now = client_->find(address);
    if (!now) fail_as_missing();
    if (!is_same(*now, file)) fail_as_changed();
  }

  Array read_by_client(const Address& address, int64_t at_most) {
    const std::optional<RemoteFile> file = client_->find(address);
    if (!file) fail_as_missing();
    const int64_t size = std::min(file->size, at_most);
    check_sample_size(size);
    if (size == 0) return Array::from_bytes("");
    Array bytes = client_->read(address, 0, size == file->size ? -1 : size);
    if (bytes.size() != size) throw Setback("the server sends another size than it lists");
    return bytes;
  }

  void read_range_by_client(const Address& address, const RemoteFile& file, int64_t offset,
                            std::span<char> out) {
    Array bytes;
    try {
      bytes = client_->read(address, offset, std::ssize(out));
    } catch (const Failure&) {
      check_unchanged(address, file);  // The range may lie past a new end.
      throw;
    }
    check_unchanged(address, file);
    if (bytes.byte_size() != out.size()) throw Setback("the server sends too few bytes");
    std::ranges::copy(bytes.bytes(), out.begin());
  }

  std::unique_ptr<Client> client_;
  Keyring keyring_;
  Routes routes_;
  // These three need the lock.
  Patience patience_;
  std::set<std::string> schemes_;
  std::unordered_set<uint64_t> aliases_;
};

}  // namespace

std::shared_ptr<RemoteStorage> make_storage(std::unique_ptr<Client> client) {
  return std::make_shared<Storage>(std::move(client));
}

}  // namespace feedline::remote
