#include "remote/address.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/message.h"
#include "remote/tables_lock.h"

namespace feedline::remote {
namespace {

constexpr size_t kNone = std::string_view::npos;

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(uint8_t(letter)));
  return lower;
}

bool is_http(std::string_view url) {
  const std::string scheme = lowercase(url.substr(0, url.find(':')));
  return scheme == "http" || scheme == "https";
}

std::string_view without_last_slashes(std::string_view url) {
  const size_t origin = origin_of(url).size();
  while (url.size() > origin && url.ends_with('/')) url.remove_suffix(1);
  return url;
}

// The parameters that may choose the file: all but those of Amazon's, Google's and Azure's
// signatures. Not even "token" is safe, since some servers name a download by it.
std::vector<std::string_view> choosing_parameters(std::string_view query) {
  constexpr auto kSigning = std::to_array<std::string_view>(
      {"awsaccesskeyid", "expires", "googleaccessid", "key-pair-id", "policy", "sig", "signature"});
  constexpr auto kBesideAzuresSig =
      std::to_array<std::string_view>({"sdd", "se", "si", "sip", "ske", "skoid", "sks", "skt",
                                       "sktid", "skv", "sp", "spr", "sr", "srt", "ss", "st", "sv"});
  const bool has_sig = query.starts_with("sig=") || query.find("&sig=") != kNone;
  std::vector<std::string_view> parameters;
  while (!query.empty()) {
    const std::string_view parameter = query.substr(0, query.find('&'));
    query.remove_prefix(std::min(parameter.size() + 1, query.size()));
    const std::string name = lowercase(parameter.substr(0, parameter.find('=')));
    const bool signs = name.starts_with("x-amz-") || name.starts_with("x-goog-") ||
                       std::ranges::count(kSigning, name) > 0 ||
                       (has_sig && std::ranges::count(kBesideAzuresSig, name) > 0);
    if (!signs) parameters.push_back(parameter);
  }
  return parameters;
}

}  // namespace

Address Address::parse(std::string_view text) {
  const size_t start = text.find("://") + 3;
  const std::string_view scheme = text.substr(0, start - 3);
  std::string_view rest = text.substr(start);
  Address address;
  if (const size_t at = end_of_login(scheme, rest); at != kNone) {
    address.login = rest.substr(0, at);
    rest.remove_prefix(at + 1);
  }
  if (const size_t mark = rest.find('?'); is_http(text) && mark != kNone) {
    address.query = rest.substr(mark + 1);
    rest = rest.substr(0, mark);
  }
  address.url = lowercase(scheme) + "://" + std::string(rest);
  return address;
}

std::string_view origin_of(std::string_view url) {
  return url.substr(0, url.find('/', url.find("://") + 3));
}

bool has_stray_query(std::string_view url) {
  if (is_http(url)) return false;
  const auto is_of_key = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
  };
  const size_t first = url.find('?');
  for (size_t mark = first; mark != kNone; mark = url.find_first_of("?&", mark + 1)) {
    const std::string_view rest = url.substr(mark + 1);
    const auto end = std::ranges::find_if_not(rest, is_of_key);
    if (end != rest.begin() && end != rest.end() && *end == '=') return true;
  }
  return false;
}

void Keyring::add(const Address& address) {
  const bool has_secrets = !address.login.empty() || !address.query.empty();
  if (!has_secrets && !is_http(address.url)) return;
  const auto lock = lock_tables();
  auto& secrets = by_path_[std::string(without_last_slashes(address.url))];
  if (has_secrets) secrets = std::make_unique<Secrets>(Secrets{address.login, address.query});
}

std::vector<Address> Keyring::rivals(const Address& address) const {
  const std::vector<std::string_view> own = choosing_parameters(address.query);
  std::vector<Address> found;
  const auto consider = [&](const std::string& url, const Secrets* secrets) {
    if (choosing_parameters(secrets != nullptr ? std::string_view(secrets->query) : "") == own) {
      return;
    }
    found.push_back(secrets != nullptr ? Address{url, secrets->login, secrets->query}
                                       : Address{url});
  };
  const std::string_view whole = without_last_slashes(address.url);
  const size_t origin = origin_of(whole).size();
  const std::string folder = std::string(whole) + '/';
  const auto lock = lock_tables();
  for (auto path = whole; path.size() >= origin; path = path.substr(0, path.rfind('/'))) {
    const auto above = by_path_.find(path);
    if (above != by_path_.end()) consider(address.url, above->second.get());
  }
  for (auto below = by_path_.lower_bound(folder);
       below != by_path_.end() && below->first.starts_with(folder); ++below) {
    consider(below->first, below->second.get());
  }
  return found;
}

Address Keyring::complete(const std::string& url) const {
  const auto lock = lock_tables();
  if (by_path_.empty()) return {url};
  const size_t origin = origin_of(url).size();
  for (std::string_view path = url; path.size() >= origin; path = path.substr(0, path.rfind('/'))) {
    const auto found = by_path_.find(path);
    if (found == by_path_.end() || !found->second) continue;
    return {url, found->second->login, found->second->query};
  }
  return {url};
}

}  // namespace feedline::remote
