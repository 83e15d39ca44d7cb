#include <algorithm>
#include <atomic>
#include <set>

#include "core/fail.h"
#include "io/http/transfers.h"
#include "io/remote/client.h"
#include "io/remote/query.h"
#include "io/remote/reader.h"
#include "io/remote/state_lock.h"
#include "io/remote/url_credentials.h"

namespace feedline::remote {
namespace {

// How much is compared of a file that is opened with two queries or logins.
constexpr int64_t kComparedBytes = 1 << 20;

// Returns "" for a login that is only a token, since a token may be replaced at any time.
std::string_view user_of(std::string_view login) {
  const size_t colon = login.find(':');
  return colon == std::string_view::npos || colon + 1 == login.size() ? "" : login.substr(0, colon);
}

// Recognizes URLs such as fsspec's zip://a::s3://b/c.zip, to which no name can be appended.
bool is_chain(std::string_view url) {
  const size_t joint = url.rfind("::");
  return joint != std::string_view::npos && is_url(url.substr(joint + 2));
}

class Storage final : public RemoteStorage {
 public:
  explicit Storage(std::unique_ptr<Client> client)
      : client_(std::move(client)), reader_(*client_) {}

  std::string register_url(const std::string& url) override { return register_url(url, false); }
  std::string register_foreign_url(const std::string& url) override {
    return register_url(url, true);
  }

  Array read_unregistered(const std::string& url, bool is_foreign) override {
    return reader_.read(unregistered_address(url, is_foreign), INT64_MAX);
  }
  std::optional<RemoteFile> find_unregistered(const std::string& url, bool is_foreign) override {
    return reader_.find(unregistered_address(url, is_foreign));
  }

  std::string for_spec(const std::string& url) override {
    const std::string query = credentials_.spec_query(url);
    return query.empty() ? url : url + '?' + query;
  }

  void expect_file(const std::string& url) override {
    reader_.expect_file(credentials_.complete(url));
  }

  std::optional<RemoteFile> find(const std::string& url) override {
    return reader_.find(credentials_.complete(url));
  }

  std::optional<RemoteFile> find_once(const std::string& url) override {
    return reader_.find_once(credentials_.complete(url));
  }

  void list(const std::string& folder, bool is_deep, const Visitor& visit) override {
    reader_.list(credentials_.complete(folder), is_deep, visit);
  }

  Array read(const std::string& url, int64_t at_most) override {
    return reader_.read(credentials_.complete(url), at_most);
  }

  void read_at(const std::string& url, const RemoteFile& file, int64_t offset, void* out,
               int64_t count) override {
    if (count == 0) return;
    if (offset < 0 || count < 0 || offset > file.size - count) {
      throw DataError("the file ends too early");
    }
    reader_.read_at(credentials_.complete(url), file, offset,
                    std::span(static_cast<char*>(out), count));
  }

  void close_idle_connections() override { remote::close_idle_connections(); }

 private:
  // What the server says about a URL that is being compared with another.
  struct Lookup {
    std::optional<RemoteFile> file;
    bool is_refused = false;
  };

  std::string register_url(const std::string& url, bool is_foreign) {
    Address address = Address::parse(url);
    refresh();
    check_scheme(url, address);
    address.is_foreign = is_foreign && !credentials_.is_given(address.url);
    restore_query(address);
    for (const Address& conflict : credentials_.conflicts(address))
      refuse_other_query(address, conflict);
    // A new login must not take an earlier source's query away.
    if (address.query.empty() && !address.login.empty() &&
        !credentials_.conflicts(address).empty()) {
      address.query = credentials_.complete(address.url).query;
    }
    refuse_other_user(address);
    credentials_.add(address);
    return address.url;
  }

  Address unregistered_address(const std::string& url, bool is_foreign) {
    Address address = Address::parse(url);
    // A local table registers no URL, so the settings may not have been read yet.
    if (!is_refreshed_) refresh();
    check_scheme(url, address);
    if (address.login.empty() && address.query.empty()) {
      address = credentials_.complete(address.url);
    }
    address.is_foreign = is_foreign && !credentials_.is_given(address.url);
    return address;
  }

  void refresh() {
    reader_.refresh();
    is_refreshed_ = true;
  }

  void check_scheme(const std::string& url, const Address& address) {
    const std::string scheme = address.url.substr(0, address.url.find(':'));
    if (is_chain(url)) {
      fail<ConfigError>("{}:: cannot be chained to another URL; give that URL alone", scheme);
    }
    if (has_stray_query(url)) {
      fail<ConfigError>(
          "{}:// takes no query, such as ?key=value; give credentials in fsspec's settings, a "
          "version in the object's HTTPS URL, or * for a wildcard",
          scheme);
    }
    if (const auto lock = lock_remote_state(); schemes_.contains(scheme)) return;
    with_retries(address.url, reader_.retry_policy(), [&] { client_->check_scheme(address.url); });
    libcurl();  // Load it here, and not on a worker thread while the process forks.
    const auto lock = lock_remote_state();
    schemes_.insert(scheme);
  }

  // A spec holds only a part of a query. The process that wrote the spec knows the rest.
  void restore_query(Address& address) const {
    if (address.query.empty()) return;
    if (address.query == credentials_.spec_query(address.url)) {
      const Address known = credentials_.complete(address.url);
      address.query = known.query;
      if (address.login.empty()) address.login = known.login;
    } else if (const std::optional<std::string> name = redacted_parameter(address.query)) {
      fail<ConfigError>(
          "the query of {} has REDACTED for {}, which a spec leaves out since it may be a "
          "credential, but it may also choose the file; write its value back, or remove it",
          address.url, name->empty() ? "a part" : '"' + *name + '"');
    }
  }

  // A query is not part of a file's name, so all sources of one URL must use the same query.
  void refuse_other_query(const Address& address, Address conflict) {
    Address own{conflict.url, address.login, address.query, address.is_foreign};
    for (Address* each : {&own, &conflict}) {
      if (each->login.empty() && each->query.empty()) {
        each->login = credentials_.complete(each->url).login;
      }
    }
    const Lookup first = look_up(own);
    const Lookup second = look_up(conflict);
    // A URL that is refused without a query has no content of its own. Specs hold such URLs.
    const bool needs_query =
        (first.is_refused && own.query.empty()) || (second.is_refused && conflict.query.empty());
    // That exemption needs a file. A folder's files may be public although its index is not.
    if (needs_query ? first.file || second.file : are_one_file(own, first, conflict, second))
      return;
    fail<ConfigError>(
        "this process has two URLs for {} that differ only in the query, which is no part of a "
        "name, and they may be different files; give each a path of its own, or the same query, "
        "or open them in separate processes",
        conflict.url);
  }

  // A login is not part of a file's name either, and a server may have different files for each
  // user.
  void refuse_other_user(const Address& address) {
    if (!is_http(address.url) || user_of(address.login).empty()) return;
    Address conflict = address;
    conflict.login = credentials_.own_login(address.url);
    if (user_of(conflict.login).empty() || user_of(conflict.login) == user_of(address.login))
      return;
    const Lookup own = look_up(address);
    const Lookup earlier = look_up(conflict);
    const bool corrects_it = earlier.is_refused && !own.is_refused;
    if (corrects_it || are_one_file(address, own, conflict, earlier)) return;
    fail<ConfigError>(
        "this process has opened {} as another user, who may see different files there, and it "
        "keeps one login for a URL; use the same user, or a separate process",
        address.url);
  }

  Lookup look_up(const Address& address) {
    return with_retries(address.url, reader_.retry_policy(), [&]() -> Lookup {
      try {
        return {client_->find(address)};
      } catch (const AccessDenied&) {
        return {.is_refused = true};
      } catch (const PermanentFailure&) {
        return {};
      }
    });
  }

  bool are_one_file(const Address& one, const Lookup& first, const Address& other,
                    const Lookup& second) {
    if (!first.file || !second.file || !first.file->may_equal(*second.file)) return false;
    const bool have_versions = first.file->version != 0 && second.file->version != 0;
    if (first.file->size > kComparedBytes && !have_versions) return false;
    // A version may be just a time, which can be equal for two files.
    const Array start = reader_.read(one, kComparedBytes);
    const Array other_start = reader_.read(other, kComparedBytes);
    return std::ranges::equal(start.bytes(), other_start.bytes());
  }

  std::unique_ptr<Client> client_;
  UrlCredentials credentials_;
  Reader reader_;
  std::atomic<bool> is_refreshed_ = false;
  /// The schemes that the client can serve. `lock_remote_state` guards it.
  std::set<std::string> schemes_;
};

}  // namespace

std::shared_ptr<RemoteStorage> make_storage(std::unique_ptr<Client> client) {
  return std::make_shared<Storage>(std::move(client));
}

}  // namespace feedline::remote
