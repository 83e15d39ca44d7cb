#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace feedline::remote {

/// What a server says about a body. A number that it does not give is -1.
struct Response {
  int status = 0;
  int64_t length = -1;
  bool is_chunked = false;
  // From Content-Range.
  int64_t first = -1;
  int64_t last = -1;
  int64_t total = -1;

  /// The best sign of the file's version so far, redirects included. Empty if there is none.
  std::string tag;
  int tag_rank = 0;
  std::string etag;  ///< Of this answer alone.

  bool is_gzip = false;            ///< The body has Content-Encoding: gzip.
  bool is_stored_as_gzip = false;  ///< Google Cloud Storage says so of the object.

  std::string url;  ///< Of this answer, after any redirects.
  std::string location;
  double retry_after = 0;  ///< In seconds, from Retry-After or RateLimit.
  std::string excerpt;     ///< The start of the body, unless that is the file.

  bool is_file() const { return status == 200 || status == 206; }
  bool is_transient() const {
    return status == 408 || status == 429 || (status >= 500 && status != 501);
  }
  bool is_partial() const { return status == 206 || first >= 0; }
  /// Whether the server has decoded the object, and so has ignored any range.
  bool is_transcoded() const { return is_stored_as_gzip && !is_gzip; }
  /// The size of the whole file.
  int64_t file_size() const { return is_partial() ? total : length; }

  /// Takes the status line or a header.
  void parse_line(std::string_view line);
  /// Throws what a status other than `is_file` means.
  [[noreturn]] void fail_by_status() const;
};

/// `RemoteFile::version` for an ETag or its like.
uint64_t version_of(std::string_view tag);

}  // namespace feedline::remote
