#include "codecs/image/png/scanlines.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "codecs/image/png/chunks.h"
#include "codecs/image/png/inflater.h"
#include "codecs/image/png/unfilter_kernels.h"

namespace feedline::png {
namespace {

// About how much is inflated at once. ISA-L copies the first 32 KB of each piece, and its history.
constexpr int64_t kPieceBytes = 256 << 10;

// Returns the data of the first run of IDAT chunks, or no bytes if a CRC is wrong.
Bytes join_pixel_chunks(Bytes file, bool checks_crcs, Arena& arena) {
  const std::optional<Chunk> first = find_chunk(file, "IDAT");
  if (!first) return {};
  size_t total = 0;
  for (auto chunk = first; chunk && chunk->is("IDAT"); chunk = chunk->next()) {
    if (checks_crcs && !chunk->has_right_crc()) return {};
    total += chunk->length;
  }
  if (total == first->length) return first->data();
  const auto joined = arena.array<uint8_t>(total);
  size_t done = 0;
  for (auto chunk = first; chunk && done < total; chunk = chunk->next()) {
    std::memcpy(&joined[done], chunk->data().data(), chunk->length);
    done += chunk->length;
  }
  return joined;
}

/// Unfilters the rows down to a window's last, and passes on those within it.
class Unfilterer {
 public:
  Unfilterer(const Format& format, Rect window, Arena& arena, RowSink& sink)
      : rows_(window.y), sink_(sink) {
    band_.in_stride = 1 + format.row_bytes(format.size.width);
    band_.length = static_cast<int>(format.row_bytes(window.x.end));
    band_.pixel_bytes = static_cast<int>(format.row_bytes(1));
    // An odd number of cache lines, so that the rows do not all map to one cache set.
    band_.out_stride = round_up(band_.length + 2 * kRowMargin, 64) | 64;
    uint8_t* const memory = arena.array<uint8_t>((1 + kBandRows) * band_.out_stride).data();
    std::fill_n(memory, band_.out_stride, 0);
    band_.out = memory + band_.out_stride + kRowMargin;
  }

  void add(const uint8_t* scanlines, Span rows) {
    const auto scanline = [&](int y) { return scanlines + (y - rows.begin) * band_.in_stride; };
    // A row with None or Sub needs nothing above it.
    int y = std::clamp(rows_.begin, rows.begin, rows.end - 1);
    while (y > rows.begin && *scanline(y) > kSub) --y;

    for (const int end = std::min(rows.end, rows_.end); y < end; y += band_.rows) {
      band_.in = scanline(y);
      band_.rows = std::min(kBandRows, end - y);
      unfilter(band_);
      const Span wanted = rows_.overlap({y, y + band_.rows});
      if (wanted.length() > 0) sink_.add_rows(row(wanted.begin - y), stride(), wanted.length());
      std::memcpy(row(-1), row(band_.rows - 1), band_.length);
    }
  }

 private:
  int64_t stride() const { return band_.out_stride; }
  uint8_t* row(int y) const { return band_.out + y * stride(); }

  Span rows_;
  RowSink& sink_;
  Band band_{};
};

}  // namespace

bool read_scanlines(Bytes file, const Format& format, Rect window, bool known_clean, Arena& arena,
                    RowSink& sink) {
  if (file.size() > std::numeric_limits<int32_t>::max()) return false;
  const Bytes stream = join_pixel_chunks(file, !known_clean, arena);
  if (stream.empty()) return false;

  const int64_t stride = 1 + format.row_bytes(format.size.width);
  const int height = known_clean ? window.y.end : format.size.height;
  // The pieces are about equal, since ISA-L would inflate far past the end of a short last one.
  const auto pieces = static_cast<int>(divide_up(height * stride, kPieceBytes));
  const int piece_rows = round_up(divide_up(height, pieces), kBandRows);
  Inflater inflater(stream, (piece_rows + kBandRows) * stride + kRowMargin, !known_clean, arena);
  Unfilterer unfilterer(format, window, arena, sink);
  for (int y = 0; y < height; y += piece_rows) {
    const int count = std::min(piece_rows, height - y);
    const uint8_t* scanlines = inflater.read(count * stride);
    if (scanlines == nullptr) return false;
    for (int i = 0; i < count; ++i) {
      if (scanlines[i * stride] > kPaeth) return false;
    }
    unfilterer.add(scanlines, {y, y + count});
  }
  return known_clean || inflater.finish();
}

}  // namespace feedline::png
