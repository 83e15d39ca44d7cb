#pragma once

#include <optional>
#include <vector>

#include "codecs/image/image.h"
#include "executors/cuda/kernels/jpeg/bit_ring.h"

namespace feedline::cuda {

/// The part of a JPEG that is sent to the GPU for some of its MCUs: the index entries of the
/// segments that hold them, followed by those segments' bytes.
class JpegExcerpt {
 public:
  /// Returns the excerpt for `mcus`, or nothing if the index points backwards or out of the file.
  static std::optional<JpegExcerpt> take(const Array& file, const FlJpegHeader& header, Bytes index,
                                         Rect mcus);

  /// Returns which of the segments in each row of the file the excerpt has.
  Span columns() const { return columns_; }
  size_t scan_offset() const {
    return round_up(entries_.size() * sizeof(FlJpegEntry), kChunkBytes);
  }
  uint32_t chunks() const { return divide_up(scan_bytes_, kChunkBytes); }
  size_t bytes() const { return scan_offset() + chunks() * kChunkBytes; }

  /// Writes the excerpt's `bytes()` bytes. Nothing is copied from the file before this call.
  void write(uint8_t* out) const;

 private:
  static constexpr size_t kChunkBytes = sizeof(JpegScan::Chunk);

  struct Piece {
    uint32_t begin;
    uint32_t end;
  };

  JpegExcerpt() = default;

  /// Appends a range of the file. Ranges must come in the file's order, and may overlap.
  void add(Piece piece);

  std::shared_ptr<const void> file_;
  Span columns_;
  /// The entries' positions count from the start of the excerpt's scan.
  std::vector<FlJpegEntry> entries_;
  std::vector<Piece> pieces_;
  size_t scan_bytes_ = 0;
};

}  // namespace feedline::cuda
