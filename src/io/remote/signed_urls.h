#pragma once

#include <optional>
#include <string>

#include "io/remote/retry.h"

// The Hugging Face Hub answers a /resolve/ URL with a redirect to a signed URL, and allows only a
// few thousand such requests in five minutes. So each signed URL is kept until it is refused.

namespace feedline::remote {

struct SignedUrl {
  std::string url;
  std::string tag;   ///< The Hub's tag for the file.
  std::string etag;  ///< The ETag at `url`, which differs from that.
};

/// One thread's use of the signed URL for a file.
class SignedUrlLookup {
 public:
  /// If another thread is resolving the file, it waits for that one, for `patience` at most.
  SignedUrlLookup(std::string key, Seconds patience);
  SignedUrlLookup(const SignedUrlLookup&) = delete;
  SignedUrlLookup& operator=(const SignedUrlLookup&) = delete;
  ~SignedUrlLookup();

  /// If there is none, the caller is to resolve the file, and to `keep` the result.
  const std::optional<SignedUrl>& found() const { return found_; }
  void keep(SignedUrl resolved) const;
  /// Drops what was `found`, unless another thread has replaced it already.
  void drop() const;

 private:
  std::string key_;
  std::optional<SignedUrl> found_;
  bool is_resolving_ = false;
};

/// A signed URL stands for one version of a file, and a source that is opened now needs the newest.
void forget_signed_urls();

}  // namespace feedline::remote
