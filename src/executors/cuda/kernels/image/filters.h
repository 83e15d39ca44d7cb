#pragma once

#include "executors/cuda/kernels/image/tiles.h"

// A filter's input is the window that it needs. That window ends within the filter's reach only
// where the image ends, so kernels treat its edges as the image's. `corner` is where the output
// starts in it.

namespace feedline::cuda {
namespace image {

/// One direction of a Blur. Between the two directions, bytes are stored as int16 and all other
/// types as float64.
template <typename Number>
struct Blurring : ByTile {
  struct Job {
    Source in;
    Sink out;
    Tiles tiles;
    Point corner;
    const int16_t* weights;
    int radius;
    bool down;
  };

  static FL_GPU void run(const Job& job, int number, const Block<Shared>& block) {
    if (job.down) {
      blur<true>(job, job.tiles[number], block);
    } else {
      blur<false>(job, job.tiles[number], block);
    }
  }

 private:
  template <bool kDown>
  static FL_GPU void blur(const Job& job, const Tile& tile, const Block<Shared>& block) {
    const Source& in = job.in;
    const int step = kDown ? in.steps.row : in.steps.column;
    const int extent = kDown ? in.size.height : in.size.width;
    visit_values(tile, block, [&](int c, int y, int x) {
      const int at = kDown ? job.corner.y + y : job.corner.x + x;
      const int center = in.steps.index(c, job.corner.y + y, job.corner.x + x);
      const auto tap = [&](int distance) { return fine<kDown>(in, center + distance * step); };
      const auto reflected = [&](int distance) {
        return tap(border_source(at + distance, extent, Border::kReflect) - at);
      };
      const bool clear = at >= job.radius && at + job.radius < extent;
      const Number sum = clear ? filter(job, tap) : filter(job, reflected);
      if constexpr (!kOnBytes<Number>) {
        job.out.put(c, y, x, sum);
      } else if constexpr (kDown) {
        static_cast<int16_t*>(job.out.data)[job.out.steps.index(c, y, x)] = sum;
      } else {
        job.out.put(c, y, x, (sum + (1 << (kBlurValueBits - 1))) >> kBlurValueBits);
      }
    });
  }

  template <bool kDown>
  static FL_GPU Number fine(const Source& in, int index) {
    if constexpr (!kDown) {
      return static_cast<const std::conditional_t<kOnBytes<Number>, int16_t, double>*>(
          in.data)[index];
    } else if constexpr (kOnBytes<Number>) {
      return in.get<int>(index) << kBlurValueBits;
    } else {
      return in.get<double>(index);
    }
  }

  template <typename Tap>
  static FL_GPU Number filter(const Job& job, Tap tap) {
    const Number center = tap(0);
    Number sum = center;
    for (int distance = 1; distance <= job.radius; ++distance) {
      const Number difference = tap(-distance) + tap(distance) - 2 * center;
      const int weight = job.weights[distance - 1];
      if constexpr (kOnBytes<Number>) {
        sum += times_fraction(difference, weight);
      } else {
        sum += difference * weight / (1 << 15);
      }
    }
    return sum;
  }
};

/// Computes a Morphology: the maximum or minimum over a box.
template <typename Number>
struct Extremes : ByTile {
  struct Job {
    Source in;
    Sink out;
    Tiles tiles;
    Point corner;
    Morphology shape;
  };

  static FL_GPU void run(const Job& given, int number, const Block<Shared>& block) {
    const Job job = given;
    const Source& in = job.in;
    const auto reach = [](int at, int side, int extent) {
      return Span{std::max(at - side / 2, 0), std::min(at + (side + 1) / 2, extent)};
    };
    visit_values(job.tiles[number], block, [&](int c, int y, int x) {
      const Span rows = reach(job.corner.y + y, job.shape.box.height, in.size.height);
      const Span columns = reach(job.corner.x + x, job.shape.box.width, in.size.width);
      auto extreme = in.get<Number>(c, job.corner.y + y, job.corner.x + x);
      for (int row = rows.begin; row < rows.end; ++row) {
        for (int column = columns.begin; column < columns.end; ++column) {
          const auto value = in.get<Number>(c, row, column);
          if (job.shape.largest ? extreme < value : value < extreme) extreme = value;
        }
      }
      job.out.put(c, y, x, extreme);
    });
  }
};

}  // namespace image

struct BlurBytes : image::Blurring<int> {};
FL_KERNEL(BlurBytes);
struct BlurNumbers : image::Blurring<double> {};
FL_KERNEL(BlurNumbers);
struct MorphBytes : image::Extremes<int> {};
FL_KERNEL(MorphBytes);
struct MorphNumbers : image::Extremes<double> {};
FL_KERNEL(MorphNumbers);

}  // namespace feedline::cuda
