#pragma once

#include <algorithm>
#include <vector>

#include "feedline/prepare.h"
#include "ops/prefix.h"
#include "prepare/remote_records.h"
#include "prepare/stamps.h"

namespace feedline {

/// What one call of `prepare` is asked to make.
struct PrepareJob {
  const Source& source;
  const Prefix& prefix;
  const SampleMaker& maker;
  const Stamps& stamps;
  const PrepareOptions& options;
  int threads;
  /// Opens the runtime through which remote workers make the records. It is empty if there are
  /// none.
  std::function<std::unique_ptr<Runtime>()> connect;
  /// The number of shards to write at once.
  int writers;

  /// Returns whether only a version that the user gave shows that the result is still the same.
  bool relies_on_versions() const {
    return maker.has_function() || !std::ranges::all_of(stamps.versions(), &std::string::empty);
  }

  /// Returns the numbers of up to `count` samples, spread evenly, in rising order.
  std::vector<int64_t> spread(int64_t count) const {
    const int64_t size = source.size();
    count = std::min(count, size);
    std::vector<int64_t> indices(count);
    for (int64_t i = 0; i < count; ++i) indices[i] = size / count * i + size % count * i / count;
    return indices;
  }
};

}  // namespace feedline
