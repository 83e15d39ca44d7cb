#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Cells that hold several labels.

namespace feedline {

/// The labels in `cell`, trimmed. It may be written as a list in Python or JSON, with brackets.
std::vector<std::string_view> split_labels(std::string_view cell, std::string_view separator);

struct ListEvidence {
  std::string_view separator;
  size_t cell;  ///< The position of one that looks like a list.
};

/// Whether these distinct cells look like lists of labels, and not like names of several words.
/// Less is needed if the column's name `is_plural`.
std::optional<ListEvidence> find_label_lists(const std::vector<std::string_view>& cells,
                                             bool is_plural);

}  // namespace feedline
