#pragma once

#include <string_view>

#include "sources/tables/audio_segments.h"
#include "sources/tables/json_lines.h"

// The rows of Lhotse's cut manifests.

namespace feedline {

bool is_lhotse_cut(const JsonRow& row);
/// Returns whether a row is from one of Lhotse's other manifests: a recording or a supervision.
bool is_part_of_lhotse_cut(const JsonRow& row);

struct LhotseCut {
  /// Throws ConfigError, with the line number, unless the cut is a plain part of one file.
  explicit LhotseCut(const JsonRow& row);

  std::string_view path;
  AudioSegment segment;
};

}  // namespace feedline
