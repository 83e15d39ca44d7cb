#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Tells the parameters of an HTTP query that choose a file from those that are credentials.

namespace feedline::remote {

/// All parameters but those of Amazon's, Google's and Azure's signatures. Not even "token" is left
/// out, since some servers name a download by it.
std::vector<std::string_view> choosing_parameters(std::string_view query);

/// What a spec may hold of `query`. A version is kept, and a credential is left out. Of a parameter
/// that may be either, the value becomes REDACTED, so that no other file is read in silence.
std::string query_for_spec(std::string_view query);

/// `query`, and those parameters of `earlier` that it has no value for.
std::string merged_query(std::string_view query, std::string_view earlier);

/// The name of a parameter whose value `query_for_spec` has replaced, if there is any.
std::optional<std::string> redacted_parameter(std::string_view query);

}  // namespace feedline::remote
