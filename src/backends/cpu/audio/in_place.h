#pragma once

#include "backends/cpu/audio/lines.h"

// The audio primitives that change values in place. `extents` describes the whole input, and
// `lines` holds the interval of it that is needed.

namespace feedline::cpu {

void apply_in_place(const audio::Scale& scale, const audio::Extents& extents, Lines lines);
void apply_in_place(const audio::Emphasis& emphasis, const audio::Extents& extents, Lines lines);
void apply_in_place(const audio::Noise& noise, const audio::Extents& extents, Lines lines);
void apply_in_place(const audio::Logarithm& logarithm, const audio::Extents& extents, Lines lines);
void apply_in_place(const audio::LimitRange& limit, const audio::Extents& extents, Lines lines);
void apply_in_place(const audio::Mask& mask, const audio::Extents& extents, Lines lines);

}  // namespace feedline::cpu
