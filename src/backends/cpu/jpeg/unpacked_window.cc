#include "backends/cpu/jpeg/unpacked_window.h"

#include <algorithm>

#include "backends/cpu/jpeg/pair_quantizers.h"
#include "backends/cpu/jpeg/sample_planes.h"
#include "backends/cpu/jpeg/unpacked_kernels.h"
#include "feedline/error.h"

namespace feedline::cpu {
namespace {

/// Gives the bytes of consecutive rows of MCUs, each followed by the slack that the kernels need.
class UnpackedRowReader {
 public:
  UnpackedRowReader(const jpeg::UnpackedHead& head, Bytes start,
                    const jpeg::UnpackedStorage* storage, Span rows, Arena& arena)
      : head_(head), start_(start), storage_(storage), end_(rows.end) {
    for (int row = rows.begin; row < rows.end; ++row) {
      capacity_ = std::max(capacity_, head.offset(row + 1) - head.offset(row));
    }
    buffer_ = arena.array<uint8_t>(capacity_ + kUnpackedSlack);
  }

  Bytes read(int row) {
    const int64_t begin = head_.offset(row);
    const int64_t end = head_.offset(row + 1);
    if (end + kUnpackedSlack <= std::ssize(start_)) return start_.subspan(begin, end - begin);
    if (row >= buffered_.end) fill(row);
    return buffer_.subspan(begin - head_.offset(buffered_.begin), end - begin);
  }

 private:
  // Large enough to spread the cost of a system call, and small enough to stay in the L2 cache.
  static constexpr int64_t kBytesAtOnce = 64 << 10;

  void fill(int row) {
    const int64_t begin = head_.offset(row);
    buffered_ = {row, row + 1};
    while (buffered_.end < end_ && head_.offset(buffered_.end + 1) - begin <= capacity_) {
      ++buffered_.end;
    }
    const std::span<uint8_t> out = buffer_.first(head_.offset(buffered_.end) - begin);
    if (storage_ != nullptr) {
      storage_->read(begin, out);
    } else {
      std::ranges::copy(start_.subspan(begin, out.size()), out.begin());
    }
  }

  const jpeg::UnpackedHead& head_;
  Bytes start_;
  const jpeg::UnpackedStorage* storage_;
  int end_;
  int64_t capacity_ = kBytesAtOnce;
  std::span<uint8_t> buffer_;
  Span buffered_;
};

/// Turns the window's part of each row of MCUs into samples.
class UnpackedRowDecoder {
 public:
  UnpackedRowDecoder(const jpeg::UnpackedHead& head, SamplePlanes& planes)
      : header_(head.header()), planes_(planes), quantizers_(head.start(), header_) {}

  void decode(const jpeg::UnpackedRow& sections, int row) const {
    const Span columns = planes_.mcus().x;
    std::array<BlockRun, 2 * FL_JPEG_MAX_COMPONENTS> runs{};
    size_t count = 0;
    int blocks_before = 0;
    for (int c = 0; c < static_cast<int>(header_.component_count); ++c) {
      const int across = header_.components[c].blocks_across;
      const int side = planes_.block_side(c);
      const int64_t stride = planes_.row_stride(c);
      uint8_t* out = planes_.corner(c, row, columns.begin);
      for (int down = 0; down < header_.components[c].blocks_down; ++down) {
        runs[count++] = {.first = blocks_before + columns.begin * across,
                         .count = columns.length() * across,
                         .block_side = side,
                         .quantizers = quantizers_.of(c),
                         .out = out + stride * side * down,
                         .row_stride = stride};
        blocks_before += static_cast<int>(header_.mcus_across) * across;
      }
    }
    kernel_(sections, std::span(runs).first(count));
  }

 private:
  const FlJpegHeader& header_;
  SamplePlanes& planes_;
  UnpackedKernel kernel_ = unpacked_kernel();
  PairQuantizers quantizers_;
};

}  // namespace

void decode_unpacked_window(Bytes start, const jpeg::UnpackedStorage* storage, int reduction,
                            Rect window, Arena& arena, Stage& first) {
  try {
    const jpeg::UnpackedHead head(start, storage != nullptr ? storage->size() : std::ssize(start));
    SamplePlanes planes(head.header(), reduction, window, arena, first);
    const Span rows = planes.mcus().y;
    UnpackedRowReader reader(head, start, storage, rows, arena);
    const UnpackedRowDecoder decoder(head, planes);
    for (int row = rows.begin; row < rows.end; ++row) {
      decoder.decode(head.open_row(row, reader.read(row)), row);
      planes.emit(row + 1);
    }
  } catch (const DataError& error) {
    if (storage != nullptr) storage->refuse(error.reason());
    throw;
  }
}

}  // namespace feedline::cpu
