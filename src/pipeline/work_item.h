#pragma once

#include <functional>

#include "ops/operator.h"
#include "ops/partial_sample.h"

namespace feedline {

/// One sample to prepare: where its data comes from, and the key of its random draws.
struct WorkItem {
  DrawKey key;
  /// The sample's number in the source. Errors and a batch's "index" field show it.
  int64_t index = 0;
  /// Returns the sample, for a supplier that has no numbered source, such as a stream. If it is
  /// null, the sample is read from the source.
  std::function<PartialSample()> payload = nullptr;
  bool may_be_cached = true;
};

}  // namespace feedline
