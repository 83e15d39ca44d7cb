#pragma once

#include <span>
#include <vector>

#include "feedline/op.h"
#include "feedline/source.h"

// Measures what each step of a pipeline costs. Steps are fused, so none can be timed by itself. The
// probe times the rest of the pipeline from each cut (a boundary between two steps), and a step
// costs the difference between the cuts before and after it.

namespace feedline {

/// Runs the samples at `indices` on this thread and the CPU, whatever On says. It stops after
/// `seconds`, once it has two, and passes over bad ones unless all are. No `wall` time includes
/// waiting for a core, so what exceeds `cpu` was spent blocked. The result has:
///   read: the `cpu` and `wall` seconds of a read, the `fields` that it gives, and whether it
///     `is_lazy`, and leaves a file to its decoder.
///   steps: for each that the source has left to do, its `name`, `demand`, `is_deterministic`,
///     `is_pure` and `is_of_samples`.
///   cuts: before each of those steps and after the last, a sample's `bytes`, the `cpu` and `wall`
///     seconds of the rest, and the `handover` to a GPU that does the rest, or null if none can.
///   worth_keeping, ray_cut: numbers of steps, as in Prefix and RemoteSplit.
///   prepared: a sample's `bytes` in a prepared set, and the `extra_cpu` seconds of its rest, over
///     that of the cut `worth_keeping`. Both differ from that cut's only for unpacked JPEGs.
///   samples: the `name` and the `seconds` of each.
Value probe(SourcePtr source, const std::vector<Op>& ops, std::span<const int64_t> indices,
            double seconds);

}  // namespace feedline
