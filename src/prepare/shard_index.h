#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "feedline/sample.h"
#include "feedline/value.h"
#include "io/file.h"
#include "prepare/manifest.h"
#include "store/shard_table.h"

// The file beside a prepared shard: a summary, and then a note on each sample, so that neither
// opening the set nor reading a column touches the records. docs/reference/formats.md describes it.

namespace feedline {

/// What is known of a sample apart from its fields.
struct Note {
  /// A column's entry, or why the source could not give it.
  using Cell = std::variant<Value, DataError>;

  std::string to_record() const;
  /// Throws DataError.
  static Note from_record(std::string_view record);

  std::string name;
  uint64_t stamp = 0;   ///< See `Stamps`.
  uint64_t input = 0;   ///< A digest of the source's fields, or 0 if they could not be read.
  uint64_t output = 0;  ///< A digest of the fields that the steps made.
  bool is_bad = false;
  Named<Cell> cells;
};

/// Compares two cells. Any two errors count as equal.
bool is_same_cell(const Note::Cell& cell, const Note::Cell& other);

/// The start of a frame whose record ends with an unpacked JPEG, up to that file's first row. It
/// can be read and checked without the rest.
struct FrameHead {
  uint32_t bytes = 0;  ///< 0 if the record has no unpacked JPEG.
  uint32_t checksum = 0;
};

struct ShardSummary {
  std::string to_record() const;
  bool has_unpacked_jpegs() const;

  // These two hold the size of each frame.
  std::vector<int64_t> record_bytes;
  std::vector<int64_t> note_bytes;
  std::string checksums;  ///< The `checksum_of` each record.
  List steps;             ///< A copy of the manifest's steps.
  std::vector<FrameHead> heads;
  // The number of samples that are stored as bad.
  int64_t bad = 0;
  int64_t from_lossy = 0;  ///< The number that were decoded from a lossy audio file.
};

/// Returns the checksum that ends a frame, or that ends the last of several frames.
std::string_view checksum_of(std::string_view frame);

/// One shard's index, checked against its records and the manifest's steps. The methods throw a
/// DataError that names the file.
class ShardIndex {
 public:
  ShardIndex(const std::string& folder, int64_t shard, const Manifest& manifest);

  /// Returns the checksum of the summary.
  uint64_t checksum() const { return checksum_; }
  const ShardTable& records() const { return records_; }
  const FoundFile& records_file() const { return records_file_; }
  int64_t bytes() const { return records_.offset(records_.samples()); }
  int64_t bad() const { return bad_; }
  int64_t from_lossy() const { return from_lossy_; }
  bool has_unpacked_jpegs() const { return !heads_.empty(); }

  // In these three, `number` counts samples within the shard.
  Note note(int64_t number) const;
  FrameHead head(int64_t number) const { return heads_.empty() ? FrameHead() : heads_[number]; }
  /// Whether `frame` ends with the checksum that was written there.
  bool lists(int64_t number, std::string_view frame) const;

 private:
  void read_summary(int64_t samples, const List& steps);
  void check_records();
  std::string_view fetch_note(int64_t begin, int64_t end) const;

  FoundFile file_;
  FoundFile records_file_;
  ShardTable records_;
  ShardTable notes_;
  std::string record_checksums_;
  std::vector<FrameHead> heads_;
  uint64_t checksum_ = 0;
  int64_t bad_ = 0;
  int64_t from_lossy_ = 0;
};

}  // namespace feedline
