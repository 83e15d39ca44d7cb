#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/sample.h"
#include "feedline/value.h"
#include "io/file.h"

namespace feedline {

// Add new extensions at the end: see `MediaType::spec_extensions`.
inline constexpr auto kImageExtensions =
    std::to_array<std::string_view>({"jpg", "jpeg", "jpe", "jfif", "png", "webp", "gif", "tif",
                                     "tiff", "bmp", "ppm", "pgm", "pnm", "mpo", "avif"});
inline constexpr auto kAudioExtensions =
    std::to_array<std::string_view>({"wav", "wave", "flac", "ogg", "oga", "opus", "mp3", "aif",
                                     "aiff", "aifc", "au", "caf", "sph", "w64", "rf64"});

/// What differs between the files of images and those of audio, for a source with one a sample.
struct MediaType {
  std::string_view field;
  std::string_view plural;
  std::span<const std::string_view> extensions;
  /// A shard's field that lists all of these takes any of `extensions`. Specs and prepared sets
  /// store the list, so it stays the same when a format is added.
  std::span<const std::string_view> spec_extensions;
  /// Files that the user may well expect to be read.
  std::span<const std::string_view> unsupported;
  /// What the header tells.
  std::span<const std::string_view> columns;
  Value (*cell)(std::string_view column, const FoundFile& file);
  /// For `Source::read_lazily`.
  Field (*read_lazily)(const FoundFile& file);

  bool has_column(std::string_view column) const;
  bool has_extension(std::string_view extension) const;
};

extern const MediaType kImageFiles;
extern const MediaType kAudioFiles;

/// One of `kAudioFiles.columns`, from a field that holds a file.
Value audio_cell(std::string_view column, const Field& file);

}  // namespace feedline
