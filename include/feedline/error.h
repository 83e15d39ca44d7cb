#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "feedline/export.h"

namespace feedline {

/// The base of every error that feedline throws.
class FEEDLINE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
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
  explicit DataError(const std::string& reason) : Error(reason), reason_(reason) {}
  DataError(int64_t index, std::string sample, const std::string& reason)
      : Error(sample + ": " + reason), index_(index), sample_(std::move(sample)), reason_(reason) {}

  /// The sample's number in the source, or -1 where no one sample is at fault.
  int64_t index() const { return index_; }
  /// The sample's file or record.
  const std::string& sample() const { return sample_; }
  const std::string& reason() const { return reason_; }

 private:
  int64_t index_ = -1;
  std::string sample_;
  std::string reason_;
};

}  // namespace feedline
