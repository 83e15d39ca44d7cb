#pragma once

#include "executors/cuda/kernels/image/packed.h"

// The kernels that move values without computing.

namespace feedline::cuda {
namespace image {

/// Copies bytes to a Sink. It is the only kernel that runs when the CPU has computed the pixels.
struct Writing : ByTile {
  struct Job {
    Source in;
    Sink out;
    Tiles tiles;
  };

  static FL_GPU void run(const Job& job, int number, const Block<Shared>& block) {
    const Source in = job.in;
    const Sink out = job.out;
    const Tile tile = job.tiles[number];
    block.each([&](int thread, Shared&) {
      with_channels(tile, [&](auto channels) {
        put_pixels(out, tile, channels, thread, [&](int y, int x) {
          uint32_t pixel = 0;
          channels.each([&](int c) {
            pixel |= static_cast<uint32_t>(in.get<int>(tile.channels.begin + c, y, x)) << 8 * c;
          });
          return pixel;
        });
      });
    });
  }
};

/// Does padding, nearest-neighbour resampling and the selection of channels, on any type.
struct Gathering : ByTile {
  struct Job {
    Source in;
    Sink out;
    Tiles tiles;
    /// The input channel, row and column for each of the output's. A null list means the identity.
    const int32_t* channels;
    const int32_t* rows;
    const int32_t* columns;
    /// The fill value of each channel, used where a row or a column is negative.
    const void* fill;
  };

  static FL_GPU void run(const Job& given, int number, const Block<Shared>& block) {
    const Job job = given;
    const auto source = [](const int32_t* list, int at) { return list != nullptr ? list[at] : at; };
    visit_values(job.tiles[number], block, [&](int c, int y, int x) {
      const int row = source(job.rows, y);
      const int column = source(job.columns, x);
      job.out.put_bits(c, y, x,
                       row < 0 || column < 0
                           ? load_bits(job.fill, job.in.element.bytes, c)
                           : job.in.bits(job.in.steps.index(source(job.channels, c), row, column)));
    });
  }
};

}  // namespace image

struct WriteBytes : image::Writing {};
FL_KERNEL(WriteBytes);
struct GatherValues : image::Gathering {};
FL_KERNEL(GatherValues);

}  // namespace feedline::cuda
