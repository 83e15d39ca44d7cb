#pragma once

#include <string>
#include <string_view>

// Makes text safe to show. Every Error does this to its message, and the Python front uses the same
// two functions, so code that writes a message need not think about either. The CUDA module and a
// build tool compile this file too, so it uses only the standard library.

namespace feedline {

/// Returns `text` without the login and the query of each URL in it. Call it before cutting text
/// short, since a part of a URL may not be recognizable.
std::string redacted(std::string_view text);

/// Returns `redacted(text)` as one line, with escapes such as \n and \x1b for control characters.
std::string printable(std::string_view text);

/// Returns the position of the "@" that ends a URL's login, or npos if there is no login. `rest` is
/// the part of the URL after "://".
size_t end_of_login(std::string_view scheme, std::string_view rest);

}  // namespace feedline
