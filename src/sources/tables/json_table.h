#pragma once

#include <functional>
#include <string_view>

#include "sources/tables/file_table.h"

namespace feedline {

/// Returns whether a text that starts with `head` is meant as JSON. `name` is its file's.
bool looks_like_json(std::string_view head, std::string_view name);

/// Calls its argument with each piece of a text in turn.
using TextPieces = std::function<void(const std::function<void(std::string_view)>&)>;

/// Fills `table` from JSON Lines. Throws ConfigError with the line number.
void read_json_table(const TextPieces& text, const FileListOptions& options, FileTable& table);

}  // namespace feedline
