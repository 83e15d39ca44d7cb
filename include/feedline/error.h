#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "feedline/export.h"

namespace feedline {

/// The base of every error that feedline throws. Its message is safe to print and to log: URLs lose
/// their login and query, and control characters are escaped.
class FEEDLINE_API Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message);
};

/// A bad setting, argument, spec or state.
class FEEDLINE_API ConfigError : public Error {
 public:
  using Error::Error;
};

/// A device is missing or has failed.
class FEEDLINE_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// A bad sample. A step of your own throws it with a reason alone; the loader adds the sample.
class FEEDLINE_API DataError : public Error {
 public:
  explicit DataError(const std::string& reason);
  DataError(int64_t index, const std::string& sample, const std::string& reason);

  /// The sample's number in the source, or -1 where no one sample is at fault.
  int64_t index() const { return index_; }
  /// The sample's file or record. It is not escaped, so that it can be opened.
  const std::string& sample() const { return sample_; }
  const std::string& reason() const { return reason_; }

 private:
  int64_t index_ = -1;
  std::string sample_;
  std::string reason_;
};

}  // namespace feedline
