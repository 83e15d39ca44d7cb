#pragma once

#include <optional>
#include <vector>

#include "codecs/image/jpeg/entropy_data.h"
#include "codecs/image/jpeg/portable/index.h"
#include "codecs/image/jpeg/progressive/scan.h"

namespace feedline::jpeg {

/// A progressive JPEG's frame, scans and data, and the layout of its index.
///
/// The index has an entry for each segment of each row of each scan. All scans are cut at the same
/// columns, since a block's later scans cannot be parsed without its earlier ones. Positions count
/// the bits of `data`.
struct ProgressiveJpeg {
  /// Encoders write about 10. libjpeg takes the files that have more than this.
  static constexpr size_t kMaxScans = 64;

  /// Returns nothing unless the file is progressive, gives every bit of every coefficient once and
  /// in order, and is usual in every way.
  static std::optional<ProgressiveJpeg> parse(Bytes file);

  size_t index_bytes() const { return size_t{layout.entries} * FL_JPEG_ENTRY_BYTES; }
  /// Returns the number of the entry for a segment of one of the scan's rows.
  uint32_t entry(const Scan& scan, int row, int segment) const {
    return scan.first_entry + row * layout.segments_across + segment;
  }

  Bytes file;
  /// It names no Huffman tables, and its scan is the first.
  FlJpegHeader header;
  EntropyData data;
  std::vector<Scan> scans;
  FlJpegIndexLayout layout;
};

}  // namespace feedline::jpeg
