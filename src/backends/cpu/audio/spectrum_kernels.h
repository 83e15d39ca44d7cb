#pragma once

#include <vector>

#include "backends/cpu/audio/fft_plan.h"
#include "backends/cpu/audio/lines.h"
#include "core/memory.h"

// Each lane of a vector transforms its own frame, so results do not depend on the vector width.

namespace feedline::cpu {

/// Transforms the frames of `wave`, which starts at the first frame. It writes a line for each bin,
/// or for each of `bands` if that is not null.
void transform_frames(const audio::Spectrum& spectrum, const FftPlan& plan,
                      const std::vector<audio::Band>* bands, const float* wave, Lines out,
                      Arena& arena);

void project_lines(const std::vector<audio::Band>& bands, Lines in, Lines out);

}  // namespace feedline::cpu
