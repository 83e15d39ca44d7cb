#pragma once

#include "executors/cuda/kernels/image/tiles.h"

namespace feedline::cuda {
namespace image {

/// The type that CUDA's atomics take.
using WideSum = unsigned long long;

template <typename Number>
FL_GPU Number gray_at(const Source& in, int channels, int y, int x) {
  const auto first = in.get<Number>(0, y, x);
  if (channels == 1) return first;
  const auto green = in.get<Number>(1, y, x);
  const auto blue = in.get<Number>(2, y, x);
  if constexpr (kOnBytes<Number>) {
    return luma(first, green, blue);
  } else {
    constexpr auto kWeights = kLumaWeights;
    const double sum = 0.0 + kWeights[0] * first + kWeights[1] * green + kWeights[2] * blue;
    return in.element.rounded(sum / (1 << 16));
  }
}

/// Adds an image's gray levels to `sum`. It is for uint8 and uint16, whose sums are exact in any
/// order.
template <typename Number>
struct GraySumming : ByTile {
  struct Job {
    Source in;
    Tiles tiles;  ///< Of one channel.
    int channels;
    WideSum* sum;
  };
  struct Shared {
    uint32_t sum;
  };

  static FL_GPU void run(const Job& given, int number, const Block<Shared>& block) {
    const Job job = given;
    const Tile tile = job.tiles[number];
    block.each([&](int thread, Shared& shared) {
      if (thread == 0) shared.sum = 0;
    });
    block.each([&](int thread, Shared& shared) {
      uint32_t sum = 0;
      tile.visit(thread, [&](int y, int x) {
        sum += static_cast<uint32_t>(gray_at<Number>(job.in, job.channels, y, x));
      });
      atomic_add(shared.sum, sum);
    });
    block.each([&](int thread, Shared& shared) {
      if (thread == 0) atomic_add(*job.sum, WideSum{shared.sum});
    });
  }
};

struct Recoloring {
  enum class Kind : uint8_t { kLookup, kBlend, kHue, kGray };

  Kind kind;
  Blend::Base base = Blend::Base::kBlack;
  /// A Blend's factor, or a Hue's turn.
  int amount = 0;
  /// The distance from one channel's table to the next.
  int table_step = 0;
};

/// Applies a change of colour. All kinds are one kernel, so that samples that apply them in
/// different orders can still be in the same launches.
template <typename Number>
struct Coloring : ByTile {
  struct Job {
    Source in;
    Sink out;
    Tiles tiles;
    /// Where the output starts in the input.
    Point corner;
    int in_channels;
    Recoloring change;
    double white;
    /// The tables of a lookup, or the WideSum for a mean gray. Otherwise null.
    const void* data;
  };

  static FL_GPU void run(const Job& given, int number, const Block<Shared>& block) {
    const Job job = given;
    const Tile tile = job.tiles[number];
    block.each([&](int thread, Shared&) {
      const Number level = job.change.base == Blend::Base::kMeanGray ? mean_gray(job) : 0;
      tile.visit(thread, [&](int y, int x) {
        const Point at{job.corner.y + y, job.corner.x + x};
        const bool uses_gray =
            job.change.kind == Recoloring::Kind::kGray || job.change.base == Blend::Base::kGray;
        const Number base =
            uses_gray ? gray_at<Number>(job.in, job.in_channels, at.y, at.x) : level;
        tile.each_channel([&](int c) { job.out.put(c, y, x, recolor(job, c, at, base)); });
      });
    });
  }

 private:
  static FL_GPU Number recolor(const Job& job, int c, Point at, Number base) {
    const Source& in = job.in;
    const Recoloring& change = job.change;
    if (change.kind == Recoloring::Kind::kGray) return base;
    if (change.kind == Recoloring::Kind::kHue) return turned(in, c, at, change.amount);
    const auto value = in.get<Number>(c, at.y, at.x);
    if (change.base == Blend::Base::kSmooth) base = smooth(in, c, at, value);
    if constexpr (kOnBytes<Number>) {
      if (change.kind == Recoloring::Kind::kBlend) return blend_byte(base, value, change.amount);
      return static_cast<const uint8_t*>(job.data)[c * change.table_step + value];
    } else {
      return clamp(base + (value - base) * change.amount / (1 << Blend::kBits), job.white);
    }
  }

  static FL_GPU Number clamp(Number value, Number most) {
    return std::min(std::max(value, Number{0}), most);
  }

  static FL_GPU Number mean_gray(const Job& job) {
    const auto sum = static_cast<int64_t>(*static_cast<const WideSum*>(job.data));
    const int count = job.in.size.height * job.in.size.width;
    if constexpr (kOnBytes<Number>) {
      return rounded_mean(sum, count);
    } else {
      return job.in.element.rounded(static_cast<double>(sum) / count);
    }
  }

  /// Returns the smoothed value. The input window has a margin wherever the image has one.
  static FL_GPU Number smooth(const Source& in, int c, Point at, Number center) {
    if (at.y == 0 || at.x == 0 || at.y == in.size.height - 1 || at.x == in.size.width - 1) {
      return center;
    }
    Number sum = 4 * center;
    for (int y = at.y - 1; y <= at.y + 1; ++y) {
      for (int x = at.x - 1; x <= at.x + 1; ++x) sum += in.get<Number>(c, y, x);
    }
    if constexpr (kOnBytes<Number>) {
      return rounded_mean(sum, 13);
    } else {
      return in.element.rounded(sum / 13);
    }
  }

  /// Returns channel `c` after a shift of hue. Angles are multiplied by the chroma, as in the
  /// reference.
  static FL_GPU Number turned(const Source& in, int c, Point at, int turn) {
    const auto red = in.get<Number>(0, at.y, at.x);
    const auto green = in.get<Number>(1, at.y, at.x);
    const auto blue = in.get<Number>(2, at.y, at.x);
    const Number top = std::max(std::max(red, green), blue);
    const Number chroma = top - std::min(std::min(red, green), blue);
    if (chroma == 0) return top;
    Number angle = 4 * chroma + red - green;
    if (top == green) angle = 2 * chroma + blue - red;
    if (top == red) angle = green - blue;
    Number distance = 0;
    if constexpr (kOnBytes<Number>) {
      // Adding three whole turns makes the angle positive.
      const int phase =
          (angle + times_fraction(6 * chroma, turn) + (18 - 2 * c) * chroma) % (6 * chroma);
      distance = std::min(phase, 6 * chroma - phase);
    } else {
      angle += 6 * chroma * turn / (1 << 15);
      distance = fabs(remainder(angle - 2 * c * chroma, 6 * chroma));
    }
    return top - clamp(distance - chroma, chroma);
  }
};

}  // namespace image

struct SumGrayBytes : image::GraySumming<int> {};
FL_KERNEL(SumGrayBytes);
struct SumGrayNumbers : image::GraySumming<double> {};
FL_KERNEL(SumGrayNumbers);
struct RecolorBytes : image::Coloring<int> {};
FL_KERNEL(RecolorBytes);
struct RecolorNumbers : image::Coloring<double> {};
FL_KERNEL(RecolorNumbers);

}  // namespace feedline::cuda
