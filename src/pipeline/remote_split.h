#pragma once

#include <optional>
#include <vector>

#include "ops/operator.h"

namespace feedline {

/// Divides a pipeline that starts with a remote place, such as `On(Ray(...))`. Remote workers read
/// the source and run the first steps, and the trainer runs the rest.
struct RemoteSplit {
  /// Returns nothing unless `ops` start with a remote place. Throws ConfigError if they have one
  /// anywhere else.
  static std::optional<RemoteSplit> find(const std::vector<Op>& ops);
  /// Returns how many of `steps` to run before a sample is sent. It leaves out the conversions at
  /// the end and the cheap steps among them, since floats are four times the size of bytes.
  static size_t where_smallest(const std::vector<Op>& steps);

  PlacePtr place;
  /// The number of steps that the workers run.
  size_t steps = 0;
  /// Whether one of the trainer's steps crops audio.
  bool is_cropped_later = false;
  bool workers_use_gpu = false;
  // Both lists have all the steps, so that each step makes the same draws on either side. Only a
  // worker has the places within the remote one, and only the trainer has those after it.
  std::vector<Op> for_trainer = {};
  std::vector<Op> for_worker = {};
};

}  // namespace feedline
