#pragma once

#include <string>
#include <string_view>

// What a name in a table's header says about its column.

namespace feedline {

/// Returns the name in lower case, without spaces, underscores, hyphens or "#".
std::string normalize_name(std::string_view name);

bool names_paths(std::string_view name);
bool names_labels(std::string_view name);
/// These two are for the times of a part of a recording.
bool names_start(std::string_view name);
bool names_end(std::string_view name);
/// Recognizes names such as "class" or "category", whose cells are not measurements.
bool names_classes(std::string_view name);
/// Recognizes names such as "labels" or "tags", whose cells may be lists.
bool names_several_labels(std::string_view name);
/// Recognizes names such as "transcript", whose cells are text even if they are digits.
bool names_text(std::string_view name);
/// Recognizes names such as "score", whose cells are measurements.
bool names_quantity(std::string_view name);
/// Recognizes names such as "Unnamed: 0", and the empty name.
bool names_row_numbers(std::string_view name);
/// Recognizes names such as "width", "split" or "Unnamed: 0", which are never guessed to be the
/// labels.
bool names_other_facts(std::string_view name);

}  // namespace feedline
