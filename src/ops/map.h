#pragma once

#include <span>
#include <string>

#include "feedline/op.h"

// The two `why_` functions search `ops`, and the operators nested in them, for a Map that lacks a
// declaration. They return the cause and the remedy, to end an error message, or "" if there is no
// such Map.

namespace feedline {

/// Explains the first Map that is not declared pure.
std::string why_impure(std::span<const Op> ops);
/// Explains the first Map that has no version.
std::string why_unversioned(std::span<const Op> ops);

/// Returns whether any of `ops`, or of the operators nested in them, is a Map.
bool has_map(std::span<const Op> ops);

/// Returns whether `step` is a Map whose function takes that field, which is therefore computed.
bool is_map_of(const Op& step, std::string_view field);

/// Returns whether `step` is not deterministic, but would be if its Maps were declared pure.
bool is_deterministic_if_pure(const Op& step);

}  // namespace feedline
