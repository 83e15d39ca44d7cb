#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace feedline::remote {

/// The status and headers of a response. A number that the server does not give is -1.
struct Response {
  int status = 0;
  int64_t length = -1;
  bool is_chunked = false;
  // These three come from Content-Range.
  int64_t first = -1;
  int64_t last = -1;
  int64_t total = -1;

  /// The best indicator of the file's version so far, including redirects. Empty if there is none.
  std::string tag;
  int tag_rank = 0;
  std::string etag;  ///< The ETag of this response alone.

  bool is_gzip = false;            ///< The body has Content-Encoding: gzip.
  bool is_stored_as_gzip = false;  ///< Google Cloud Storage has the object as gzip.

  std::string url;  ///< The URL that gave this response, after any redirects.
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
  /// Returns the size of the whole file.
  int64_t file_size() const { return is_partial() ? total : length; }

  /// Parses the status line or one header line.
  void parse_line(std::string_view line);
  /// Throws the error for a status other than those of `is_file`.
  [[noreturn]] void fail_by_status() const;
};

/// Converts an ETag or a similar tag to a `RemoteFile::version`.
uint64_t version_of(std::string_view tag);

}  // namespace feedline::remote
