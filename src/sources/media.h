#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/sample.h"
#include "feedline/value.h"
#include "io/file.h"

namespace feedline {

/// What differs between image files and audio files, for sources with one file for each sample.
struct MediaType {
  /// The name of the field that holds the file.
  std::string_view field;
  /// What messages call such files.
  std::string_view plural;
  /// Returns the file extensions of the registered codecs.
  std::span<const std::string_view> (*extensions)();
  /// Extensions that users may expect to be read. A folder scan reports them unless a codec takes
  /// them.
  std::span<const std::string_view> unsupported;
  /// The columns that come from a file's header.
  std::span<const std::string_view> columns;
  /// Reads one of those columns from a file.
  Value (*cell)(std::string_view column, const FoundFile& file);
  /// Opens a file for `Source::read_lazily`.
  Field (*read_lazily)(const FoundFile& file);

  bool has_column(std::string_view column) const;
  bool has_extension(std::string_view extension) const;
};

extern const MediaType kImageFiles;
extern const MediaType kAudioFiles;

/// Returns one of `kAudioFiles.columns` for a field that holds an audio file.
Value audio_cell(std::string_view column, const Field& file);

}  // namespace feedline
