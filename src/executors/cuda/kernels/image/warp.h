#pragma once

#include "executors/cuda/kernels/image/tiles.h"
#include "plan/warp_map.h"

namespace feedline::cuda {
namespace image {

template <typename Number>
struct Warping : ByTile {
  struct Job {
    Source in;
    Sink out;
    Tiles tiles;
    WarpAxis down;
    WarpAxis across;
    /// Where the output's window starts.
    Point corner;
    Filter filter;
    Border border;
    /// The fill value of each channel.
    const void* fill;
  };

  static FL_GPU void run(const Job& job, int number, const Block<Shared>& block) {
    const Tile tile = job.tiles[number];
    block.each([&](int thread, Shared&) {
      tile.visit(thread, [&](int y, int x) {
        const Point point{job.down.at(job.corner.y + y, job.corner.x + x),
                          job.across.at(job.corner.y + y, job.corner.x + x)};
        if (job.filter == Filter::kNearest) {
          take_nearest(job, tile, point, y, x);
        } else {
          take_between(job, tile, point, y, x);
        }
      });
    });
  }

 private:
  /// The pixels around a coordinate, with -1 for the fill value. `gone` is the coordinate's
  /// fraction. Only bicubic filtering uses the outer two pixels.
  struct Around {
    int gone;
    int before;
    int after;
    int further_before;
    int further_after;
  };

  static FL_GPU void take_nearest(const Job& job, const Tile& tile, Point point, int y, int x) {
    const Source& in = job.in;
    const auto round = [](int at) { return (at + WarpAxis::kOne / 2) >> WarpAxis::kBits; };
    const int row = border_source(round(point.y), in.size.height, job.border);
    const int column = border_source(round(point.x), in.size.width, job.border);
    tile.each_channel([&](int c) {
      job.out.put_bits(c, y, x,
                       row < 0 || column < 0 ? load_bits(job.fill, in.element.bytes, c)
                                             : in.bits(in.steps.index(c, row, column)));
    });
  }

  static FL_GPU void take_between(const Job& job, const Tile& tile, Point point, int y, int x) {
    const Source& in = job.in;
    const Source fills{job.fill, {}, in.element, {}};
    const Around rows = around(job, point.y, in.size.height);
    const Around columns = around(job, point.x, in.size.width);
    tile.each_channel([&](int c) {
      const auto fill = fills.get<Number>(c);
      Number value = interpolate(job.filter, rows, [&](int row) {
        return interpolate(job.filter, columns, [&](int column) {
          const Number tap = row < 0 || column < 0 ? fill : in.get<Number>(c, row, column);
          return kOnBytes<Number> ? tap * (1 << kWarpValueBits) : tap;
        });
      });
      if constexpr (kOnBytes<Number>) {
        value = (value + (1 << (kWarpValueBits - 1))) >> kWarpValueBits;
      }
      job.out.put(c, y, x, value);
    });
  }

  static FL_GPU Around around(const Job& job, int coordinate, int extent) {
    const auto tap = [&](int offset) {
      return border_source((coordinate >> WarpAxis::kBits) + offset, extent, job.border);
    };
    const bool cubic = job.filter != Filter::kBilinear;
    return {coordinate & (WarpAxis::kOne - 1), tap(0), tap(1), cubic ? tap(-1) : -1,
            cubic ? tap(2) : -1};
  }

  static FL_GPU int scaled(int value, int fraction) { return times_fraction(value, fraction); }
  static FL_GPU double scaled(double value, int fraction) {
    return value * fraction / WarpAxis::kOne;
  }

  template <typename Tap>
  static FL_GPU Number interpolate(Filter filter, const Around& at, Tap tap) {
    const Number before = tap(at.before);
    const Number after = tap(at.after);
    const Number line = before + scaled(after - before, at.gone);
    if (filter == Filter::kBilinear) return line;
    const int left = WarpAxis::kOne - 1 - at.gone;
    const int bow = times_fraction(at.gone, left);
    return line + scaled(before - tap(at.further_before), times_fraction(bow, left)) +
           scaled(after - tap(at.further_after), times_fraction(bow, at.gone));
  }
};

}  // namespace image

struct WarpBytes : image::Warping<int> {};
FL_KERNEL(WarpBytes);
struct WarpNumbers : image::Warping<double> {};
FL_KERNEL(WarpNumbers);

}  // namespace feedline::cuda
