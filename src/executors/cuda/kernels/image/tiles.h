#pragma once

#include "executors/cuda/kernels/image/pixels.h"

namespace feedline::cuda::image {

/// The part of the output that one block computes. A thread stays in one column, so a warp takes
/// neighbouring pixels of a row.
struct Tile {
  static constexpr int kColumns = 32;
  static constexpr int kMaxRows = 64;
  static constexpr int kMaxChannels = 4;
  /// This many rows are computed at once, one by each warp.
  static constexpr int kWarps = 8;

  Span channels;
  Span y;
  Span x;

  /// Calls `pixel(y, x)` for the thread's pixels.
  template <typename Visitor>
  FL_GPU void visit(int thread, Visitor pixel) const {
    const int column = x.begin + thread % kColumns;
    if (column >= x.end) return;
    // If this loop and the one over channels were unrolled, some registers would spill.
    FL_KEEP_LOOP
    for (int row = y.begin + thread / kColumns; row < y.end; row += kWarps) pixel(row, column);
  }

  template <typename Visitor>
  FL_GPU void each_channel(Visitor channel) const {
    FL_KEEP_LOOP
    for (int c = channels.begin; c < channels.end; ++c) channel(c);
  }
};

/// An image, cut into tiles.
class Tiles {
 public:
  Tiles(Size size, int channels, int most_rows = Tile::kMaxRows)
      : size_(size),
        channels_(channels),
        across_(divide_up(size.width, Tile::kColumns)),
        down_(divide_up(size.height, most_rows)),
        rows_(divide_up(size.height, down_)) {}

  int64_t count() const {
    return int64_t{across_} * down_ * divide_up(channels_, Tile::kMaxChannels);
  }

  constexpr Tile operator[](int number) const {
    const auto part = [](int which, int length, int extent) {
      return Span{which * length, std::min((which + 1) * length, extent)};
    };
    const int band = number / across_;
    return {part(band / down_, Tile::kMaxChannels, channels_),
            part(band % down_, rows_, size_.height),
            part(number % across_, Tile::kColumns, size_.width)};
  }

 private:
  Size size_;
  int channels_;
  int across_;
  int down_;
  int rows_;
};

/// The base of a kernel whose job has `tiles`.
struct ByTile {
  static constexpr int kThreads = Tile::kColumns * Tile::kWarps;
  using Shared = Nothing;

  /// Calls `value(c, y, x)` for every value of the tile.
  template <typename Visitor>
  static FL_GPU void visit_values(const Tile& tile, const Block<Shared>& block, Visitor value) {
    block.each([&](int thread, Shared&) {
      tile.visit(thread, [&](int y, int x) { tile.each_channel([&](int c) { value(c, y, x); }); });
    });
  }
};

}  // namespace feedline::cuda::image
