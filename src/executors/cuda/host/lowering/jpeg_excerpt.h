#pragma once

#include <optional>
#include <vector>

#include "codecs/image/image.h"
#include "executors/cuda/kernels/jpeg/bit_ring.h"

namespace feedline::cuda {

/// The segments of a JPEG that hold some of its MCUs: their entries, and then their bytes.
class JpegExcerpt {
 public:
  /// Nothing if the index points backwards or out of the file.
  static std::optional<JpegExcerpt> take(const Array& file, const FlJpegHeader& header, Bytes index,
                                         Rect mcus);

  /// Of the segments in a row of the file, those that it has.
  Span columns() const { return columns_; }
  size_t scan_offset() const {
    return round_up(entries_.size() * sizeof(FlJpegEntry), kChunkBytes);
  }
  uint32_t chunks() const { return divide_up(scan_bytes_, kChunkBytes); }
  size_t bytes() const { return scan_offset() + chunks() * kChunkBytes; }

  /// Only this copies from the file.
  void write(uint8_t* out) const;

 private:
  static constexpr size_t kChunkBytes = sizeof(JpegScan::Chunk);

  struct Piece {
    uint32_t begin;
    uint32_t end;
  };

  JpegExcerpt() = default;

  /// Pieces come in the order of the file, and may overlap.
  void add(Piece piece);

  std::shared_ptr<const void> file_;
  Span columns_;
  /// Their positions count from the start of the excerpt's scan.
  std::vector<FlJpegEntry> entries_;
  std::vector<Piece> pieces_;
  size_t scan_bytes_ = 0;
};

}  // namespace feedline::cuda
