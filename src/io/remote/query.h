#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Separates the parameters of an HTTP query that select a file from those that are credentials.

namespace feedline::remote {

/// Returns all parameters but those of Amazon's, Google's and Azure's signatures. Even "token" is
/// kept, since some servers identify a download by it.
std::vector<std::string_view> selecting_parameters(std::string_view query);

/// Returns what a spec may hold of `query`. A version is kept, and a credential is left out. A
/// parameter that may be either gets the value REDACTED, so that the spec cannot silently read
/// another file.
std::string query_for_spec(std::string_view query);

/// Returns `query` plus those parameters of `earlier` that it lacks.
std::string merged_query(std::string_view query, std::string_view earlier);

/// Returns the name of a parameter whose value `query_for_spec` has replaced, if there is one.
std::optional<std::string> redacted_parameter(std::string_view query);

}  // namespace feedline::remote
