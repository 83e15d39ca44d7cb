#pragma once

#include <string>

#include "feedline/error.h"

// The errors that one attempt may throw, besides DataError. Each holds only the cause, in
// feedline's own words, since a server's or a library's message might repeat a secret.

namespace feedline::remote {

/// A failure that a retry would not fix.
class PermanentFailure : public Error {
 public:
  using Error::Error;
};

/// The server does not accept the credentials.
class AccessDenied : public PermanentFailure {
 public:
  explicit AccessDenied(const std::string& cause, bool may_mean_missing = false)
      : PermanentFailure(cause), may_mean_missing_(may_mean_missing) {}

  /// Returns whether this is S3's "AccessDenied", which a missing key may get too.
  bool may_mean_missing() const { return may_mean_missing_; }

 private:
  bool may_mean_missing_;
};

/// A failure that a retry may fix.
class TransientFailure : public Error {
 public:
  explicit TransientFailure(const std::string& cause, double retry_after = 0)
      : Error(cause), retry_after_(retry_after) {}

  /// Returns how many seconds the server asks the client to wait.
  double retry_after() const { return retry_after_; }

 private:
  double retry_after_;
};

[[noreturn]] inline void fail_as_missing() {
  throw DataError("cannot open the file: it is not on the server");
}

[[noreturn]] inline void fail_as_missing_or_forbidden() {
  throw DataError(
      "cannot open the file: it is not on the server, or it is forbidden while others are not; "
      "without s3:ListBucket, both give 403");
}

[[noreturn]] inline void fail_as_changed() {
  throw DataError("the file has changed on the server since it was opened");
}

}  // namespace feedline::remote
