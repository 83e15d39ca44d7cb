#pragma once

#include <string>
#include <vector>

#include "plan/chain.h"

namespace feedline {

/// A primitive on uint8, and the part of it that the result depends on.
struct PlannedStep {
  const Primitive* primitive;
  Size input_size;
  int input_channels;
  Rect input_window;
  Rect output_window;
};

/// One pass over a uint8 image that gives the same bytes as a chain's steps, one after another.
/// It points into the chain.
struct Plan {
  /// The part of the origin that is needed.
  Rect window;
  /// Crops are missing here, since the windows do their work, and so are the last flips.
  std::vector<PlannedStep> stages;
  bool flip_y = false;
  bool flip_x = false;
  /// These make one table per channel.
  std::vector<const Primitive*> pointwise;
  /// What the pass makes.
  ImageType output;
  /// How many of the chain's steps the pass stands for. The rest are on wider types.
  size_t fused_steps = 0;
  /// Whether the rest are all erasures, which can be made in place.
  bool only_erasures_left = true;
};

/// The most channels that one pass takes.
inline constexpr int kMaxFusedChannels = 4;

/// Whether the chain starts from pixels that a pass can take.
bool can_fuse(const Chain& chain);
Plan make_plan(const Chain& chain);
/// One line for `explain`.
std::string describe_plan(const Chain& chain);

}  // namespace feedline
