#pragma once

#include <memory>

#include "ops/operator.h"

namespace feedline {

/// One sample to prepare: where its data comes from, and the key of its random draws.
struct WorkItem {
  DrawKey key;
  /// The sample's number in the source. Errors and a batch's "index" field show it.
  int64_t index = 0;
  /// The sample itself, from a supplier that cannot read by number, such as a stream. If it is
  /// null, the sample is read from the source.
  std::shared_ptr<const Sample> payload = nullptr;
  bool may_be_cached = true;
};

}  // namespace feedline
