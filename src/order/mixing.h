#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "feedline/loader.h"
#include "order/samplers/algorithm.h"

namespace feedline {

/// An endless sequence of draws from several parts, in which each part comes at even intervals. Any
/// run of draws has each part in proportion to its weight, to within a few draws.
class WeightedRoundRobin {
 public:
  struct Draw {
    size_t part;
    /// How many earlier draws went to this part.
    uint64_t number;
  };

  /// The weights must be above 0.
  explicit WeightedRoundRobin(const std::vector<double>& weights);
  Draw operator[](uint64_t position) const;

 private:
  /// For each part but the last, its fraction of the draws that earlier parts leave, times 2^64.
  std::vector<uint64_t> fractions_;
};

/// Returns the order of a numbered Mix, or of a numbered source with `epoch_size`. Each source is
/// gone through pass by pass, wherever epochs end. Returns nothing for other loaders.
std::optional<FittedSampler> fit_mixing(const Source& source, const Settings& settings);

}  // namespace feedline
