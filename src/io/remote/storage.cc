#include <algorithm>
#include <set>

#include "core/fail.h"
#include "io/http/connection.h"
#include "io/remote/client.h"
#include "io/remote/query.h"
#include "io/remote/reader.h"
#include "io/remote/tables_lock.h"
#include "io/remote/url_credentials.h"

namespace feedline::remote {
namespace {

// Of a file that is opened with two queries or logins.
constexpr int64_t kComparedBytes = 1 << 20;

// Empty for a login that is only a token, which may be replaced at any time.
std::string_view user_of(std::string_view login) {
  const size_t colon = login.find(':');
  return colon == std::string_view::npos || colon + 1 == login.size() ? "" : login.substr(0, colon);
}

// Such as fsspec's zip://a::s3://b/c.zip, to which no name can be appended.
bool is_chain(std::string_view url) {
  const size_t joint = url.rfind("::");
  return joint != std::string_view::npos && is_url(url.substr(joint + 2));
}

class Storage final : public RemoteStorage {
 public:
  explicit Storage(std::unique_ptr<Client> client)
      : client_(std::move(client)), reader_(*client_) {}

  std::string adopt(const std::string& url) override { return adopt(url, false); }
  std::string adopt_foreign(const std::string& url) override { return adopt(url, true); }

  std::string for_spec(const std::string& url) override {
    const std::string query = keyring_.spec_query(url);
    return query.empty() ? url : url + '?' + query;
  }

  void expect_file(const std::string& url) override { reader_.expect_file(keyring_.complete(url)); }

  std::optional<RemoteFile> find(const std::string& url) override {
    return reader_.find(keyring_.complete(url));
  }

  void list(const std::string& folder, bool is_deep, const Visitor& visit) override {
    reader_.list(keyring_.complete(folder), is_deep, visit);
  }

  Array read(const std::string& url, int64_t at_most) override {
    return reader_.read(keyring_.complete(url), at_most);
  }

  void read_at(const std::string& url, const RemoteFile& file, int64_t offset, void* out,
               int64_t count) override {
    if (count == 0) return;
    if (offset < 0 || count < 0 || offset > file.size - count) {
      throw DataError("the file ends too early");
    }
    reader_.read_at(keyring_.complete(url), file, offset,
                    std::span(static_cast<char*>(out), count));
  }

  void close_idle_connections() override { remote::close_idle_connections(); }

 private:
  // What the server says of a URL that is being compared with another.
  struct Look {
    std::optional<RemoteFile> file;
    bool is_refused = false;
  };

  std::string adopt(const std::string& url, bool is_foreign) {
    Address address = Address::parse(url);
    reader_.refresh();
    check_scheme(url, address);
    address.is_foreign = is_foreign && !keyring_.is_given(address.url);
    restore_query(address);
    for (const Address& rival : keyring_.rivals(address)) refuse_other_query(address, rival);
    // A new login must not take an earlier source's query away.
    if (address.query.empty() && !address.login.empty() && !keyring_.rivals(address).empty()) {
      address.query = keyring_.complete(address.url).query;
    }
    refuse_other_user(address);
    keyring_.add(address);
    return address.url;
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
    if (const auto lock = lock_tables(); schemes_.contains(scheme)) return;
    with_retries(address.url, reader_.patience(), [&] { client_->check_scheme(address.url); });
    libcurl();  // Now, rather than on a worker while the process forks.
    const auto lock = lock_tables();
    schemes_.insert(scheme);
  }

  // A spec holds only a part of a query. The process that wrote the spec knows the rest.
  void restore_query(Address& address) const {
    if (address.query.empty()) return;
    if (address.query == keyring_.spec_query(address.url)) {
      const Address known = keyring_.complete(address.url);
      address.query = known.query;
      if (address.login.empty()) address.login = known.login;
    } else if (const std::optional<std::string> name = redacted_parameter(address.query)) {
      fail<ConfigError>(
          "the query of {} has REDACTED for {}, which a spec leaves out since it may be a "
          "credential, but it may also choose the file; write its value back, or remove it",
          address.url, name->empty() ? "a part" : '"' + *name + '"');
    }
  }

  // A query is no part of a name, so all sources of one URL get the same query.
  void refuse_other_query(const Address& address, Address rival) {
    Address own{rival.url, address.login, address.query, address.is_foreign};
    for (Address* each : {&own, &rival}) {
      if (each->login.empty() && each->query.empty()) {
        each->login = keyring_.complete(each->url).login;
      }
    }
    const Look first = look(own);
    const Look second = look(rival);
    // A URL that is refused without a query has no content of its own. Specs hold such URLs.
    const bool needs_query =
        (first.is_refused && own.query.empty()) || (second.is_refused && rival.query.empty());
    // Not for a folder, whose files may be public although its index is not.
    if (needs_query ? first.file || second.file : are_one_file(own, first, rival, second)) return;
    fail<ConfigError>(
        "this process has two URLs for {} that differ only in the query, which is no part of a "
        "name, and they may be different files; give each a path of its own, or the same query, "
        "or open them in separate processes",
        rival.url);
  }

  // Nor is a login, and a server may have other files for each user.
  void refuse_other_user(const Address& address) {
    if (!is_http(address.url) || user_of(address.login).empty()) return;
    Address rival = address;
    rival.login = keyring_.own_login(address.url);
    if (user_of(rival.login).empty() || user_of(rival.login) == user_of(address.login)) return;
    const Look own = look(address);
    const Look earlier = look(rival);
    const bool corrects_it = earlier.is_refused && !own.is_refused;
    if (corrects_it || are_one_file(address, own, rival, earlier)) return;
    fail<ConfigError>(
        "this process has opened {} as another user, who may see different files there, and it "
        "keeps one login for a URL; use the same user, or a separate process",
        address.url);
  }

  Look look(const Address& address) {
    return with_retries(address.url, reader_.patience(), [&]() -> Look {
      try {
        return {client_->find(address)};
      } catch (const AccessDenied&) {
        return {.is_refused = true};
      } catch (const PermanentFailure&) {
        return {};
      }
    });
  }

  bool are_one_file(const Address& one, const Look& first, const Address& other,
                    const Look& second) {
    if (!first.file || !second.file || !first.file->may_equal(*second.file)) return false;
    const bool have_versions = first.file->version != 0 && second.file->version != 0;
    if (first.file->size > kComparedBytes && !have_versions) return false;
    // A version may be no more than a time, which two files can share.
    const Array start = reader_.read(one, kComparedBytes);
    const Array other_start = reader_.read(other, kComparedBytes);
    return std::ranges::equal(start.bytes(), other_start.bytes());
  }

  std::unique_ptr<Client> client_;
  UrlCredentials keyring_;
  Reader reader_;
  std::set<std::string> schemes_;  ///< Those that the client can serve. It needs the lock.
};

}  // namespace

std::shared_ptr<RemoteStorage> make_storage(std::unique_ptr<Client> client) {
  return std::make_shared<Storage>(std::move(client));
}

}  // namespace feedline::remote
