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

/// Thrown for an invalid setting, argument, spec or state.
class FEEDLINE_API ConfigError : public Error {
 public:
  using Error::Error;
};

/// Thrown when a device, such as a GPU, is missing or has failed.
class FEEDLINE_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// Thrown for a sample that cannot be read or processed.
class FEEDLINE_API DataError : public Error {
 public:
  /// For your own steps and sources. The loader adds the sample's index and name.
  explicit DataError(const std::string& reason);
  /// Makes the error for the sample at `index`, whose file or record is `sample`.
  DataError(int64_t index, const std::string& sample, const std::string& reason);

  /// Returns the sample's index in the source, or -1 if no single sample is at fault.
  int64_t index() const { return index_; }
  /// Returns the sample's file or record. It is not escaped, so that the file can be opened.
  const std::string& sample() const { return sample_; }
  /// Returns what is wrong with the sample, without the sample's name.
  const std::string& reason() const { return reason_; }

 private:
  int64_t index_ = -1;
  std::string sample_;
  std::string reason_;
};

}  // namespace feedline
