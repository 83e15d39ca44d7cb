#pragma once

#include <span>
#include <string>

#include "feedline/op.h"

// Each function looks at the Maps among and within `ops`. It returns the cause and the remedy for
// the first that lacks a declaration, to end an error's message, or "" if none does.

namespace feedline {

/// For a Map that is not declared pure.
std::string why_impure(std::span<const Op> ops);
/// For one without a version.
std::string why_unversioned(std::span<const Op> ops);

/// Whether only a missing `pure` keeps `step` from being deterministic.
bool is_deterministic_if_pure(const Op& step);

}  // namespace feedline
