#pragma once

#include <curl/curl.h>

namespace feedline::remote {

// libcurl depends on thirty libraries, and must use the system's certificates. It is therefore
// never linked: the system's copy is loaded for the first URL.

#define FEEDLINE_LIBCURL_FUNCTIONS(X) \
  X(easy_cleanup)                     \
  X(easy_getinfo)                     \
  X(easy_init)                        \
  X(easy_reset)                       \
  X(easy_setopt)                      \
  X(easy_strerror)                    \
  X(global_init)                      \
  X(multi_add_handle)                 \
  X(multi_cleanup)                    \
  X(multi_info_read)                  \
  X(multi_init)                       \
  X(multi_remove_handle)              \
  X(multi_setopt)                     \
  X(multi_socket_action)              \
  X(multi_timeout)                    \
  X(slist_append)                     \
  X(slist_free_all)                   \
  X(version_info)

struct Libcurl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name
#define FEEDLINE_DECLARE(name) decltype(&::curl_##name) name = nullptr;
  FEEDLINE_LIBCURL_FUNCTIONS(FEEDLINE_DECLARE)
#undef FEEDLINE_DECLARE
};

/// Returns libcurl's functions, or null if the library is missing or too old.
const Libcurl* libcurl();

}  // namespace feedline::remote
