#include "io/remote/query.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace feedline::remote {
namespace {

constexpr std::string_view kRedacted = "REDACTED";

std::vector<std::string_view> parameters_of(std::string_view query) {
  std::vector<std::string_view> parameters;
  while (!query.empty()) {
    parameters.push_back(query.substr(0, query.find('&')));
    query.remove_prefix(std::min(parameters.back().size() + 1, query.size()));
  }
  return parameters;
}

// Returns "" for a parameter without "=", since all of it may then be a token.
std::string_view parameter_name(std::string_view parameter) {
  const size_t equals = parameter.find('=');
  return equals == std::string_view::npos ? "" : parameter.substr(0, equals);
}

void append_parameter(std::string& query, std::string_view parameter) {
  query.append(query.empty() ? "" : "&").append(parameter);
}

// These parameters select a version or a form of a file at the common services.
bool is_public_parameter(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"alt", "branch", "commit", "dl", "download", "format", "generation", "raw", "ref", "rev",
       "revision", "snapshot", "tag", "v", "ver", "version", "version_id", "versionid"});
  return std::ranges::count(kNames, name) > 0;
}

// "key" and "session" are not listed, since they may just as well select the file.
bool is_credential_parameter(std::string_view name) {
  constexpr auto kParts = std::to_array<std::string_view>(
      {"credential", "hmac", "jwt", "password", "secret", "signature", "token"});
  constexpr auto kNames = std::to_array<std::string_view>(
      {"access_key", "accesskey", "api-key", "api_key", "apikey", "auth", "authorization"});
  return std::ranges::count(kNames, name) > 0 ||
         std::ranges::any_of(kParts, [&](auto part) { return name.find(part) != name.npos; });
}

}  // namespace

std::vector<std::string_view> selecting_parameters(std::string_view query) {
  constexpr auto kSigning = std::to_array<std::string_view>(
      {"awsaccesskeyid", "expires", "googleaccessid", "key-pair-id", "policy", "sig", "signature"});
  constexpr auto kBesideAzuresSig =
      std::to_array<std::string_view>({"sdd", "se", "si", "sip", "ske", "skoid", "sks", "skt",
                                       "sktid", "skv", "sp", "spr", "sr", "srt", "ss", "st", "sv"});
  const bool has_sig = query.starts_with("sig=") || query.find("&sig=") != std::string_view::npos;
  std::vector<std::string_view> parameters = parameters_of(query);
  std::erase_if(parameters, [&](std::string_view parameter) {
    const std::string name = lower_case(parameter_name(parameter));
    return name.starts_with("x-amz-") || name.starts_with("x-goog-") ||
           std::ranges::count(kSigning, name) > 0 ||
           (has_sig && std::ranges::count(kBesideAzuresSig, name) > 0);
  });
  return parameters;
}

std::string query_for_spec(std::string_view query) {
  std::string kept;
  for (const std::string_view parameter : selecting_parameters(query)) {
    const std::string name(parameter_name(parameter));
    if (parameter.empty() || is_credential_parameter(lower_case(name))) continue;
    const std::string hidden = (name.empty() ? "" : name + '=') + std::string(kRedacted);
    append_parameter(kept, is_public_parameter(lower_case(name)) ? parameter : hidden);
  }
  return kept;
}

std::string merged_query(std::string_view query, std::string_view earlier) {
  const std::vector<std::string_view> present = parameters_of(query);
  std::string merged(query);
  for (const std::string_view parameter : parameters_of(earlier)) {
    if (std::ranges::count(present, parameter_name(parameter), parameter_name) > 0) continue;
    append_parameter(merged, parameter);
  }
  return merged;
}

std::optional<std::string> redacted_parameter(std::string_view query) {
  for (const std::string_view parameter : parameters_of(query)) {
    if (parameter.substr(parameter.find('=') + 1) != kRedacted) continue;
    return std::string(parameter_name(parameter));
  }
  return std::nullopt;
}

}  // namespace feedline::remote
