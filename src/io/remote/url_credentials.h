#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/remote/address.h"

namespace feedline::remote {

/// Remembers the logins and queries that came with URLs, and which URLs the user gave. Any thread
/// may use it.
class UrlCredentials {
 public:
  void add(const Address& address);
  /// Returns the known URLs at, above or below `address` that came with a different query, or with
  /// none. Signatures are not compared. Each result has the `url` that both would cover, and its
  /// own secrets.
  std::vector<Address> conflicts(const Address& address) const;
  /// Returns `url` with its own secrets, or else with those of the nearest folder above it that has
  /// any.
  Address complete(const std::string& url) const;
  /// Returns the login that came with exactly this URL, or "" if none did.
  std::string own_login(const std::string& url) const;
  /// Returns the part of `complete(url).query` that a spec may hold.
  std::string spec_query(const std::string& url) const;
  /// Returns whether the user gave `url`, or a folder above it.
  bool is_given(const std::string& url) const;

 private:
  struct Secrets {
    std::string login;
    std::string query;
    std::string spec_query;
  };
  struct Entry {
    /// Null if the URL came with no secrets. That saves memory, since a table may list millions.
    std::unique_ptr<Secrets> secrets;
    bool is_given = false;
    bool is_foreign = false;
  };
  /// The entries at and above a URL, taken together.
  struct Inherited {
    const Secrets* secrets = nullptr;
    bool is_given = false;
    bool is_foreign = false;
  };

  /// The caller must hold `lock_remote_state`.
  Inherited inherited(std::string_view url) const;

  std::map<std::string, Entry, std::less<>> by_path_;
};

}  // namespace feedline::remote
