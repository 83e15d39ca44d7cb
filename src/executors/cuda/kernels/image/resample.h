#pragma once

#include "executors/cuda/kernels/image/packed.h"
#include "plan/bilinear.h"

namespace feedline::cuda {
namespace image {

/// The inputs of one output, counted from the start of the input's window.
struct Taps {
  int32_t begin;
  int32_t count;
  int32_t first_weight;
};

inline constexpr int kHalfWeight = 1 << (FL_WEIGHT_BITS - 1);

/// Resamples bytes in both directions. A block resamples the rows that its tile needs horizontally
/// into shared memory, and then computes the tile from those.
struct Resizing : ByTile {
  static constexpr int kMaxTaps = 30;
  static constexpr int kMaxInputRows = 128;
  /// This many taps are processed at once, so that their loads overlap. Most outputs have no more.
  static constexpr int kTogether = 4;

  struct Axis {
    /// The taps of each output. If null, the filter is plain bilinear, and the other members
    /// describe it.
    const Taps* taps;
    const int16_t* weights;
    int in_extent;
    int out_extent;
    int first_input;
    int first_output;
    bool antialias;
  };
  struct Job {
    Source in;
    Sink out;
    Tiles tiles;
    Axis down;
    Axis across;
  };

  /// The weights of one output. The size is an odd number of words, so that the threads of a warp
  /// read different banks.
  struct Weights {
    int32_t begin;
    int32_t count;
    int16_t of[kMaxTaps + kTogether];  ///< Zeros fill the last group.
  };
  struct Shared {
    Weights columns[Tile::kColumns];
    Weights rows[Tile::kMaxRows];
    /// The extra rows are for those zero weights, which may read rows that nothing wrote.
    uint32_t narrowed[kMaxInputRows + kTogether - 1][Tile::kColumns];
  };

  static FL_GPU void run(const Job& job, int number, const Block<Shared>& block) {
    const Tile tile = job.tiles[number];
    block.each([&](int thread, Shared& shared) {
      const bool across = thread < Tile::kColumns;
      const int which = across ? thread : thread - Tile::kColumns;
      const Span outputs = across ? tile.x : tile.y;
      if (outputs.begin + which >= outputs.end) return;
      Weights& weights = across ? shared.columns[which] : shared.rows[which];
      weigh(across ? job.across : job.down, outputs.begin + which, weights);
      for (int k = 0; k < kTogether - 1; ++k) weights.of[weights.count + k] = 0;
    });
    block.each([&](int thread, Shared& shared) {
      const Source in = job.in;
      // With a constant stride, the compiler puts the taps' offsets into the instructions.
      with_channels(tile, [&](auto channels) {
        if (in.steps.column == 1) {
          narrow(in, 1, tile, channels, thread, shared);
        } else if (in.steps.column == 3) {
          narrow(in, 3, tile, channels, thread, shared);
        } else {
          narrow(in, in.steps.column, tile, channels, thread, shared);
        }
      });
    });
    block.each([&](int thread, Shared& shared) {
      const Sink out = job.out;
      const int top = shared.rows[0].begin;
      with_channels(tile, [&](auto channels) {
        put_pixels(out, tile, channels, thread, [&](int y, int x) {
          const Weights& weights = shared.rows[y - tile.y.begin];
          const auto* rows = &shared.narrowed[weights.begin - top];
          return weighted_sum(weights, weights.count, group_at(weights, 0), channels,
                              [&](int k, int c) { return byte_of(rows[k][x - tile.x.begin], c); });
        });
      });
    });
  }

 private:
  struct Group {
    int shares[kTogether];
  };

  static FL_GPU Group group_at(const Weights& weights, int first) {
    Group group;
    FL_UNROLL
    for (int k = 0; k < kTogether; ++k) group.shares[k] = weights.of[first + k];
    return group;
  }

  static FL_GPU void weigh(const Axis& axis, int at, Weights& out) {
    if (axis.taps != nullptr) {
      const Taps taps = axis.taps[at];
      out.begin = taps.begin;
      out.count = taps.count;
      for (int k = 0; k < taps.count; ++k) out.of[k] = axis.weights[taps.first_weight + k];
      return;
    }
    const FlTriangle triangle =
        fl_triangle(axis.in_extent, axis.out_extent, axis.antialias, axis.first_output + at);
    const int begin = fl_bilinear_begin(&triangle);
    const int count = fl_bilinear_end(&triangle, axis.in_extent) - begin;
    out.begin = begin - axis.first_input;
    out.count = count;
    fl_bilinear_weights(&triangle, begin, count, out.of);
  }

  template <bool kRgb>
  static FL_GPU void narrow(const Source& in, int column_step, const Tile& tile,
                            Channels<kRgb> channels, int thread, Shared& shared) {
    const int top = shared.rows[0].begin;
    const Weights& last = shared.rows[tile.y.end - tile.y.begin - 1];
    const Tile needed{tile.channels, {top, last.begin + last.count}, tile.x};
    // A thread stays in one column, so it uses these weights for all of its rows.
    const int column = thread % Tile::kColumns;
    if (tile.x.begin + column >= tile.x.end) return;
    const Weights& weights = shared.columns[column];
    const int count = weights.count;
    const Group head = group_at(weights, 0);
    const uint8_t* start = static_cast<const uint8_t*>(in.data) +
                           in.steps.index(tile.channels.begin, 0, weights.begin);
    needed.visit(thread, [&](int y, int) {
      shared.narrowed[y - top][column] =
          weighted_sum(weights, count, head, channels, [&](int k, int c) {
            // There is always a first tap, and the input may end with the last.
            return k == 0 || k < count ? (start + in.steps.index(c, y, 0))[int64_t{k} * column_step]
                                       : 0;
          });
    });
  }

  /// Returns the weighted sum of the bytes `tap(k, c)` as a packed pixel. Taps are read in whole
  /// groups, and `head` holds the first group's weights.
  template <bool kRgb, typename Tap>
  static FL_GPU uint32_t weighted_sum(const Weights& weights, int count, const Group& head,
                                      Channels<kRgb> channels, Tap tap) {
    int sums[Tile::kMaxChannels] = {kHalfWeight, kHalfWeight, kHalfWeight, kHalfWeight};
    const auto add = [&](const Group& group, int first) {
      int taps[kTogether][Tile::kMaxChannels] = {};
      FL_UNROLL
      for (int k = 0; k < kTogether; ++k) {
        channels.each([&](int c) { taps[k][c] = tap(first + k, c); });
      }
      FL_UNROLL
      for (int k = 0; k < kTogether; ++k) {
        channels.each([&](int c) { sums[c] += group.shares[k] * taps[k][c]; });
      }
    };
    // With four channels, a second copy of the group takes so many registers that fewer blocks fit.
    if (kRgb) add(head, 0);
    FL_KEEP_LOOP
    for (int first = kRgb ? kTogether : 0; first < count; first += kTogether) {
      add(group_at(weights, first), first);
    }
    uint32_t pixel = 0;
    channels.each([&](int c) { pixel |= uint32_t{to_byte(sums[c] >> FL_WEIGHT_BITS)} << 8 * c; });
    return pixel;
  }
};

/// One direction of a resampling, with any number of taps.
template <typename Number>
struct Resampling : ByTile {
  using Weight = std::conditional_t<kOnBytes<Number>, int16_t, double>;
  struct Job {
    Source in;
    Sink out;
    Tiles tiles;
    const Taps* taps;
    const Weight* weights;
    bool down;
  };

  static FL_GPU void run(const Job& given, int number, const Block<Shared>& block) {
    const Job job = given;
    const Source& in = job.in;
    const int step = job.down ? in.steps.row : in.steps.column;
    visit_values(job.tiles[number], block, [&](int c, int y, int x) {
      const Taps taps = job.taps[job.down ? y : x];
      const int first = in.steps.index(c, job.down ? taps.begin : y, job.down ? x : taps.begin);
      Number sum = 0;
      for (int k = 0; k < taps.count; ++k) {
        sum += job.weights[taps.first_weight + k] * in.get<Number>(first + k * step);
      }
      if constexpr (kOnBytes<Number>) sum = (sum + kHalfWeight) >> FL_WEIGHT_BITS;
      job.out.put(c, y, x, sum);
    });
  }
};

}  // namespace image

struct ResizeBytes : image::Resizing {};
FL_KERNEL(ResizeBytes);
struct ResampleBytes : image::Resampling<int> {};
FL_KERNEL(ResampleBytes);
struct ResampleNumbers : image::Resampling<double> {};
FL_KERNEL(ResampleNumbers);

}  // namespace feedline::cuda
