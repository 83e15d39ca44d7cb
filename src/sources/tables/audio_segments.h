#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "codecs/audio/decoder.h"
#include "core/threads/process.h"
#include "feedline/sample.h"
#include "io/file.h"

namespace feedline {

/// The part of an audio file that a table's row stands for.
struct AudioSegment {
  /// Checks a row's seconds, and throws ConfigError with the line number. A missing duration means
  /// the rest of the file.
  static AudioSegment of_row(std::optional<double> offset, std::optional<double> duration,
                             std::optional<double> end, int64_t line);

  bool is_whole_file() const { return !has_offset() && !has_duration(); }
  bool has_offset() const { return !std::isnan(offset); }
  bool has_duration() const { return !std::isnan(duration); }
  uint64_t hash(uint64_t seed) const;

  double offset = NAN;
  /// Without an offset, this cuts only a file that is longer than rounding would explain.
  /// A file that is much shorter is a bad sample either way.
  double duration = NAN;
  uint64_t channels = 0;  ///< A bit for each channel to keep, or 0 for all.
};

/// Turns segments into WAV files of their own. So whatever takes a file's bytes, such as a cache or
/// a Map, gets the segment alone, and need not know of segments. Any thread may use it.
class SegmentReader {
 public:
  /// Returns the field with the bytes. A long file that the segment covers is left unread, if
  /// `is_lazy`. Throws DataError.
  Field read(const FoundFile& file, AudioSegment segment, bool is_lazy) const;

 private:
  std::shared_ptr<const audio::FileScan> scan(const Field& file) const;

  /// Checking an MP3 or Ogg file reads all of it, so that is not repeated for each of its segments.
  /// The keys are the files' stamps.
  mutable std::unordered_map<uint64_t, std::shared_ptr<const audio::FileScan>> scans_;
  mutable size_t scan_bytes_ = 0;
  mutable ForkSafeMutex mutex_;
};

}  // namespace feedline
