#include "io/remote/url_credentials.h"

#include "io/remote/query.h"
#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

std::string_view without_last_slashes(std::string_view url) {
  const size_t origin = origin_of(url).size();
  while (url.size() > origin && url.ends_with('/')) url.remove_suffix(1);
  return url;
}

}  // namespace

void UrlCredentials::add(const Address& address) {
  const std::string_view path = without_last_slashes(address.url);
  const auto lock = lock_remote_state();
  // Only HTTP queries can conflict, so only there must each URL be known. For other schemes, one
  // entry for the origin is enough.
  Entry& entry = by_path_[std::string(is_http(path) ? path : origin_of(path))];
  (address.is_foreign ? entry.is_foreign : entry.is_given) = true;
  if (address.login.empty() && address.query.empty()) return;
  std::unique_ptr<Secrets>& secrets = by_path_[std::string(path)].secrets;
  // A second query for the same file must not take the version out of an earlier source's spec.
  const std::string for_spec =
      merged_query(query_for_spec(address.query), secrets ? secrets->spec_query : "");
  secrets = std::make_unique<Secrets>(Secrets{address.login, address.query, for_spec});
}

std::vector<Address> UrlCredentials::conflicts(const Address& address) const {
  const std::vector<std::string_view> own = selecting_parameters(address.query);
  std::vector<Address> found;
  const auto consider = [&](const std::string& url, const Entry& entry) {
    const Secrets none;
    const Secrets& secrets = entry.secrets ? *entry.secrets : none;
    if (selecting_parameters(secrets.query) == own) return;
    found.push_back({url, secrets.login, secrets.query, address.is_foreign});
  };
  const std::string_view whole = without_last_slashes(address.url);
  const size_t origin = origin_of(whole).size();
  const std::string folder = std::string(whole) + '/';
  const auto lock = lock_remote_state();
  for (auto path = whole; path.size() >= origin; path = path.substr(0, path.rfind('/'))) {
    const auto above = by_path_.find(path);
    if (above != by_path_.end()) consider(address.url, above->second);
  }
  for (auto below = by_path_.lower_bound(folder);
       below != by_path_.end() && below->first.starts_with(folder); ++below) {
    consider(below->first, below->second);
  }
  return found;
}

Address UrlCredentials::complete(const std::string& url) const {
  const auto lock = lock_remote_state();
  const Inherited found = inherited(url);
  const bool is_foreign = found.is_foreign && !found.is_given;
  if (found.secrets == nullptr) return {.url = url, .is_foreign = is_foreign};
  return {url, found.secrets->login, found.secrets->query, is_foreign};
}

std::string UrlCredentials::own_login(const std::string& url) const {
  const auto lock = lock_remote_state();
  const auto found = by_path_.find(without_last_slashes(url));
  return found != by_path_.end() && found->second.secrets ? found->second.secrets->login : "";
}

std::string UrlCredentials::spec_query(const std::string& url) const {
  const auto lock = lock_remote_state();
  const Secrets* secrets = inherited(url).secrets;
  return secrets != nullptr ? secrets->spec_query : "";
}

bool UrlCredentials::is_given(const std::string& url) const {
  const auto lock = lock_remote_state();
  return inherited(url).is_given;
}

UrlCredentials::Inherited UrlCredentials::inherited(std::string_view url) const {
  Inherited result;
  const size_t origin = origin_of(url).size();
  for (std::string_view path = url; path.size() >= origin; path = path.substr(0, path.rfind('/'))) {
    const auto found = by_path_.find(path);
    if (found == by_path_.end()) continue;
    if (result.secrets == nullptr) result.secrets = found->second.secrets.get();
    result.is_given |= found->second.is_given;
    result.is_foreign |= found->second.is_foreign;
  }
  return result;
}

}  // namespace feedline::remote
