#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/remote/address.h"

namespace feedline::remote {

/// Remembers the logins and queries that came with URLs, and which URLs the user gave. Any thread
/// may call it.
class UrlCredentials {
 public:
  void add(const Address& address);
  /// The URLs at, above or below `address` that came with another query, or with none, signatures
  /// aside. Each has the `url` that the two would share, and its own secrets.
  std::vector<Address> rivals(const Address& address) const;
  /// `url`, with the secrets of itself, or else of the nearest folder above it that has any.
  Address complete(const std::string& url) const;
  /// The login that came with this very URL, if any.
  std::string own_login(const std::string& url) const;
  /// What a spec holds of the query that `complete` gives.
  std::string spec_query(const std::string& url) const;
  /// Whether the user gave `url`, or a folder above it.
  bool is_given(const std::string& url) const;

 private:
  struct Secrets {
    std::string login;
    std::string query;
    std::string spec_query;
  };
  struct Entry {
    std::unique_ptr<Secrets> secrets;  ///< Null if it came with none. A table may list millions.
    bool is_given = false;
    bool is_foreign = false;
  };
  /// The entries at and above a URL, taken together.
  struct Inherited {
    const Secrets* secrets = nullptr;
    bool is_given = false;
    bool is_foreign = false;
  };

  /// Needs the lock.
  Inherited inherited(std::string_view url) const;

  std::map<std::string, Entry, std::less<>> by_path_;
};

}  // namespace feedline::remote
