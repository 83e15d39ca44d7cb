#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Cells that hold several labels.

namespace feedline {

/// Returns the trimmed labels in `cell`, which may be written as a Python or JSON list, with
/// brackets.
std::vector<std::string_view> split_labels(std::string_view cell, std::string_view separator);

struct ListEvidence {
  std::string_view separator;
  size_t cell;  ///< The index of one cell that looks like a list.
};

/// Returns evidence if these distinct cells look like lists of labels, and not like names of
/// several words. Less evidence is needed if the column's name `is_plural`.
std::optional<ListEvidence> find_label_lists(const std::vector<std::string_view>& cells,
                                             bool is_plural);

}  // namespace feedline
