#pragma once

#include <string_view>
#include <vector>

#include "feedline/source.h"

namespace feedline {

/// What a Mix draws from. No source is a Mix itself, and the weights are above 0 and add up to 1.
struct MixedSources {
  std::vector<SourcePtr> sources;
  std::vector<double> weights;
};

/// Returns what `source` draws from, or null if it is no Mix.
const MixedSources* mixed_sources(const Source& source);

/// Returns a numbered Mix as a Concat with the same numbering, and any other source as it is.
SourcePtr without_weights(const SourcePtr& source);

/// Throws a ConfigError that starts with `owner` if `source` is a stream or a Mix, whose samples
/// only a Loader can put in order.
void require_numbered(std::string_view owner, const Source& source);

}  // namespace feedline
