#pragma once

#include <string>
#include <string_view>

// What a name in a table's header says about its column.

namespace feedline {

/// The name in lower case, without spaces, underscores, hyphens or "#".
std::string simplify(std::string_view name);

bool names_paths(std::string_view name);
bool names_labels(std::string_view name);
/// Such as "class" or "category", whose cells are not measurements.
bool names_classes(std::string_view name);
/// Such as "labels" or "tags", whose cells may be lists.
bool names_several_labels(std::string_view name);
/// Such as "transcript", whose cells are text even if they are digits.
bool names_text(std::string_view name);
/// Such as "score", whose cells are measurements.
bool names_quantity(std::string_view name);
/// Such as "Unnamed: 0", or no name at all.
bool names_row_numbers(std::string_view name);
/// Such as "width", "split" or "Unnamed: 0", which is never taken for the labels unasked.
bool names_other_facts(std::string_view name);

}  // namespace feedline
