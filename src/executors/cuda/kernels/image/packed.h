#pragma once

#include "executors/cuda/kernels/image/tiles.h"

// Helpers for the most used kernels, which hold a pixel's channels as the bytes of one word, and
// branch on the result's type only once.

namespace feedline::cuda::image {

/// A tile's number of channels. For RGB it is a compile-time constant.
template <bool kRgb>
struct Channels {
  static constexpr int kMost = kRgb ? 3 : Tile::kMaxChannels;
  int count;

  /// Calls `channel(c)` for each. The loop is unrolled, so arrays that `c` indexes stay in
  /// registers.
  template <typename Visitor>
  FL_GPU void each(Visitor channel) const {
    FL_UNROLL
    for (int c = 0; c < kMost; ++c) {
      if (kRgb || c < count) channel(c);
    }
  }
};

template <typename Visitor>
FL_GPU void with_channels(const Tile& tile, Visitor visit) {
  const int count = tile.channels.end - tile.channels.begin;
  if (count == 3) {
    visit(Channels<true>{count});
  } else {
    visit(Channels<false>{count});
  }
}

constexpr int byte_of(uint32_t pixel, int c) { return static_cast<int>(pixel >> (8 * c) & 0xFF); }

template <typename Word, bool kRgb, typename MakePixel>
FL_GPU void put_words(const Sink& sink, const Tile& tile, Channels<kRgb> channels, int thread,
                      MakePixel make_pixel) {
  const int first = tile.channels.begin;
  const auto* table = static_cast<const Word*>(sink.table);
  tile.visit(thread, [&](int y, int x) {
    const uint32_t pixel = make_pixel(y, x);
    // All loads come before any store, or each would have to wait for the one before.
    Word values[Channels<kRgb>::kMost] = {};
    channels.each([&](int c) {
      const int byte = byte_of(pixel, c);
      const bool as_it_is = sizeof(Word) == 1 && table == nullptr;
      values[c] = as_it_is ? byte : table[(first + c) * sink.table_step + byte];
    });
    Word* out = static_cast<Word*>(sink.data);
    channels.each([&](int c) { out[sink.steps.index(first + c, y, x)] = values[c]; });
  });
}

/// Stores `make_pixel(y, x)` for each of the thread's pixels.
template <bool kRgb, typename MakePixel>
FL_GPU void put_pixels(const Sink& sink, const Tile& tile, Channels<kRgb> channels, int thread,
                       MakePixel make_pixel) {
  if (sink.element.bytes == 4) {
    put_words<uint32_t>(sink, tile, channels, thread, make_pixel);
  } else if (sink.element.bytes == 2) {
    put_words<uint16_t>(sink, tile, channels, thread, make_pixel);
  } else if (sink.element.bytes == 1) {
    put_words<uint8_t>(sink, tile, channels, thread, make_pixel);
  } else {
    put_words<uint64_t>(sink, tile, channels, thread, make_pixel);
  }
}

}  // namespace feedline::cuda::image
