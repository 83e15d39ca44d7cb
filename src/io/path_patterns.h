#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

namespace feedline {

/// Returns the local or remote files that `patterns` name, in the order given. "{a,b}" and
/// "{000..127}" expand as in a shell, and each of their files must exist. The matches of a wildcard
/// are sorted by their bytes, and "**" stands for any number of folders. A pattern that is exactly
/// a file's name stands for that file.
std::vector<FoundFile> find_files(std::string_view owner, const std::vector<std::string>& patterns);
/// Like `find_files`, but a URL without a wildcard takes no request, and so may name no file. Nor
/// need the local files exist that braces name.
std::vector<FoundFile> name_files(std::string_view owner, const std::vector<std::string>& patterns);
/// Like `find_files`, but returns only the absolute paths.
std::vector<std::string> expand_paths(std::string_view owner,
                                      const std::vector<std::string>& patterns);

}  // namespace feedline
