#pragma once

#include <optional>
#include <vector>

#include "ops/operator.h"

// On(Ray(...)) is no segment of a pipeline, but a cut through it: other machines read the source
// and do the steps before the cut.

namespace feedline {

struct RayCut {
  /// Nothing unless `ops` start with On(Ray). Throws ConfigError if they have it anywhere else.
  static std::optional<RayCut> find(const std::vector<Op>& ops);
  /// Before the conversions that `steps` end with, and what is as cheap, since floats are four
  /// times the size.
  static size_t where_smallest(const std::vector<Op>& steps);

  Value place;
  /// Whether the trainer's cores take a share, and whether they take all when no worker is left.
  bool local = true;
  bool fallback = true;

  /// How many steps come before the cut.
  size_t steps = 0;
  bool is_cropped_later = false;
  // Both have all the steps. Only a worker has the places within On(Ray), and only the trainer
  // those after it.
  std::vector<Op> for_trainer = {};
  std::vector<Op> for_worker = {};
};

}  // namespace feedline
