#include "executors/cuda/host/lowering/jpeg_excerpt.h"

#include <algorithm>
#include <utility>

namespace feedline::cuda {
namespace {

// The most bytes of a block: 64 symbols of 31 bits, every byte stuffed, and a restart marker.
constexpr uint32_t kMaxBlockBytes = 512;

}  // namespace

std::optional<JpegExcerpt> JpegExcerpt::take(const Array& file, const FlJpegHeader& header,
                                             Bytes index, Rect mcus) {
  const FlJpegIndexLayout layout = fl_jpeg_index_layout(&header);
  const auto segment_mcus = static_cast<int>(layout.segment_mcus);
  const Span columns{mcus.x.begin / segment_mcus, divide_up(mcus.x.end, segment_mcus)};
  JpegExcerpt excerpt;
  excerpt.file_ = file.memory();
  excerpt.columns_ = columns;
  excerpt.entries_.resize(static_cast<size_t>(mcus.y.length()) * columns.length());
  excerpt.pieces_.reserve(mcus.y.length());

  uint32_t reached = header.scan;
  const auto moves_on = [&](const FlJpegEntry& entry) {
    const uint32_t byte = entry.position / 8;
    return std::exchange(reached, byte) <= byte && byte < header.file_bytes;
  };
  for (int row = 0; row < mcus.y.length(); ++row) {
    const auto entries =
        std::span(excerpt.entries_).subspan(row * columns.length(), columns.length());
    uint32_t number = (mcus.y.begin + row) * layout.segments_across + columns.begin;
    for (FlJpegEntry& entry : entries) {
      entry = fl_jpeg_load_entry(index.data(), number++);
      if (!moves_on(entry)) return std::nullopt;
    }
    // The last segment has no entry after it to mark its end, and megabytes of other data may
    // follow.
    uint32_t end = reached + layout.segment_mcus * header.mcu_blocks * kMaxBlockBytes;
    if (number < layout.entries) {
      if (!moves_on(fl_jpeg_load_entry(index.data(), number))) return std::nullopt;
      // The byte where two segments meet may be a 0xFF, which needs its stuffed 0.
      end = reached + 2;
    }
    end = std::min(end, header.file_bytes);
    excerpt.add({entries.front().position / 8, end});
    const auto left_out = static_cast<uint32_t>(end - excerpt.scan_bytes_);
    for (FlJpegEntry& entry : entries) entry.position -= 8 * left_out;
  }
  return excerpt;
}

void JpegExcerpt::add(Piece piece) {
  if (pieces_.empty() || pieces_.back().end < piece.begin) {
    pieces_.push_back({piece.begin, piece.begin});
  }
  scan_bytes_ += piece.end - std::exchange(pieces_.back().end, piece.end);
}

void JpegExcerpt::write(uint8_t* out) const {
  std::memcpy(out, entries_.data(), entries_.size() * sizeof(FlJpegEntry));
  const auto* file = static_cast<const uint8_t*>(file_.get());
  uint8_t* next = out + scan_offset();
  for (size_t i = 0; i < pieces_.size(); ++i) {
    // Prefetch, since the file has left the cache, and a piece is too short for the processor to
    // read far ahead by itself.
    if (i + 1 < pieces_.size()) {
      const auto [begin, end] = pieces_[i + 1];
      for (uint32_t at = begin; at < std::min(end, begin + 2048); at += 64)
        __builtin_prefetch(file + at);
    }
    next = std::copy(file + pieces_[i].begin, file + pieces_[i].end, next);
  }
  std::fill(next, out + bytes(), 0);
}

}  // namespace feedline::cuda
