#pragma once

#include <optional>
#include <string>

#include "io/remote/retry.h"
#include "io/remote/single_flight.h"

// The Hugging Face Hub answers a /resolve/ URL with a redirect to a signed URL, and allows only a
// few thousand such requests in five minutes. So each signed URL is kept until it is refused.

namespace feedline::remote {

struct SignedUrl {
  std::string url;
  std::string tag;   ///< The Hub's tag for the file.
  std::string etag;  ///< The ETag at `url`, which differs from `tag`.
};

/// One request's use of the signed URL for a file.
class SignedUrlLookup {
 public:
  /// Looks up the file. If another request is resolving it, this waits for up to `timeout`.
  SignedUrlLookup(std::string key, Seconds timeout);

  /// Returns the known signed URL. If there is none, the caller must resolve the file and `keep`
  /// the result.
  const std::optional<SignedUrl>& found() const { return found_; }
  void keep(SignedUrl resolved) const;
  /// Drops what was `found`, unless another request has replaced it already.
  void drop() const;

 private:
  bool look_up();

  std::string key_;
  std::optional<SignedUrl> found_;
  std::optional<SingleFlight> resolving_;
};

/// Forgets all signed URLs. Each stands for one version of a file, and a newly opened source needs
/// the latest.
void forget_signed_urls();

}  // namespace feedline::remote
