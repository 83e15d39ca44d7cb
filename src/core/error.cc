#include "feedline/error.h"

#include "core/message.h"

namespace feedline {

Error::Error(const std::string& message) : std::runtime_error(printable(message)) {}

DataError::DataError(const std::string& reason) : Error(reason), reason_(what()) {}

DataError::DataError(int64_t index, const std::string& sample, const std::string& reason)
    : Error(sample + ": " + reason),
      index_(index),
      sample_(redacted(sample)),
      reason_(printable(reason)) {}

}  // namespace feedline
