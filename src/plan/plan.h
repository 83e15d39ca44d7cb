#pragma once

#include <string>
#include <vector>

#include "plan/chain.h"

namespace feedline {

/// One stage of a pass: a primitive on uint8, with the windows of its input and output that the
/// final result depends on.
struct PlannedStep {
  const Primitive* primitive;
  Size input_size;
  int input_channels;
  Rect input_window;
  Rect output_window;
};

/// A chain's steps fused into one pass over a uint8 image, which gives the same bytes as running
/// them one after another. A plan points into its chain, and must not outlive it.
struct Plan {
  /// The part of the origin that is needed.
  Rect window;
  /// The stages, in order. Crops need none, because the windows do their work. Neither do the final
  /// flips, which become `flip_y` and `flip_x`.
  std::vector<PlannedStep> stages;
  bool flip_y = false;
  bool flip_x = false;
  /// The conversions and normalizations, which together become one lookup table for each channel.
  std::vector<const Primitive*> pointwise;
  /// The type of the pass's result.
  ImageType output;
  /// How many of the chain's steps the pass covers. The remaining steps work on types wider than
  /// uint8.
  size_t fused_steps = 0;
  /// Whether all remaining steps are erasures, which can be done in place on the result.
  bool only_erasures_left = true;
};

/// The most channels that one pass takes.
inline constexpr int kMaxFusedChannels = 4;

/// Returns whether the chain starts from uint8 pixels with few enough channels for a pass.
bool can_fuse(const Chain& chain);
/// Plans the pass for a chain for which `can_fuse` holds.
Plan make_plan(const Chain& chain);
/// Describes how the CPU runs the chain, in one line, for `Loader.explain`.
std::string describe_plan(const Chain& chain);

}  // namespace feedline
