#pragma once

#include "executors/pim/dpu/parameters/audio.h"
#include "executors/pim/host/lowering/steps.h"
#include "plan/audio/primitives.h"

// Builds the pass for each audio primitive that DPUs approximate.

namespace feedline::pim {

/// Each returns whether the primitive is within the limits of its DPU program.
bool fits(const audio::Slice& slice);
bool fits(const audio::Resample& resample);
bool fits(const audio::Spectrum& spectrum);
bool fits(const audio::Project& project);

/// The real value of an integer 1 in a pass's output: one for all rows, or one for each row.
using Units = std::vector<double>;

inline int64_t line_pitch(FlSpan times) { return row_pitch(2 * int64_t{times.end - times.begin}); }
inline int64_t frame_pitch(int64_t rows) { return row_pitch(4 * rows); }

Pass slice_pass(const audio::Slice& slice, const FlClip& clip, int64_t length);
// `units` holds the input's units, and is updated to the output's.
Pass resample_pass(const audio::Resample& resample, const FlClip& clip, Units& units);
/// Updates `units` as resample_pass does. `project` is null for a spectrum without bands.
Pass spectrum_pass(const audio::Spectrum& spectrum, const audio::Project* project,
                   const FlClip& clip, Units& units);

}  // namespace feedline::pim
