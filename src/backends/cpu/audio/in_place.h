#pragma once

#include "backends/cpu/audio/lines.h"

// The audio primitives that leave each value where it is. `lines` are what they need of `form`.

namespace feedline::cpu {

void apply_in_place(const audio::Scale& scale, const audio::Extents& extents, Lines lines);
void apply_in_place(const audio::Emphasis& emphasis, const audio::Extents& extents, Lines lines);
void apply_in_place(const audio::Noise& noise, const audio::Extents& extents, Lines lines);
void apply_in_place(const audio::Logarithm& logarithm, const audio::Extents& extents, Lines lines);
void apply_in_place(const audio::LimitRange& limit, const audio::Extents& extents, Lines lines);
void apply_in_place(const audio::Mask& mask, const audio::Extents& extents, Lines lines);

}  // namespace feedline::cpu
