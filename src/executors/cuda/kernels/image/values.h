#pragma once

#include "executors/cuda/kernels/image/tiles.h"

namespace feedline::cuda {
namespace image {

/// Overwrites all of `out`, which is the erased part of an image.
struct Erasing : ByTile {
  struct Job {
    Sink out;
    Tiles tiles;
    /// The fill value of each channel, or null for noise.
    const void* fill;
    uint64_t key;
    /// The strides by which a value's index into the noise is computed, from `first_noise` on.
    Steps noise_steps;
    int first_noise;
  };

  static FL_GPU void run(const Job& given, int number, const Block<Shared>& block) {
    const Job job = given;
    visit_values(job.tiles[number], block, [&](int c, int y, int x) {
      if (job.fill != nullptr) {
        job.out.put_bits(c, y, x, load_bits(job.fill, job.out.element.bytes, c));
      } else {
        job.out.put(c, y, x,
                    noise_value(job.key, job.first_noise + job.noise_steps.index(c, y, x)));
      }
    });
  }
};

/// Applies a Convert or a Normalize when no lookup table can be used.
struct Mapping : ByTile {
  enum class Kind : uint8_t { kCast, kScale, kNormalize };
  struct Job {
    Source in;
    Sink out;
    Tiles tiles;
    Kind kind;
    /// The two white levels to scale between, or a mean and a deviation for each channel.
    const float* numbers;
  };

  static FL_GPU void run(const Job& given, int number, const Block<Shared>& block) {
    const Job job = given;
    const Element from = job.in.element;
    visit_values(job.tiles[number], block, [&](int c, int y, int x) {
      const uint64_t bits = job.in.bits(job.in.steps.index(c, y, x));
      if (job.kind == Kind::kCast) {
        job.out.put_bits(c, y, x, cast(bits, from, job.out.element));
        return;
      }
      const auto value = static_cast<float>(from.value(bits));
      const double result = job.kind == Kind::kScale
                                ? value / job.numbers[0] * job.numbers[1]
                                : (value - job.numbers[2 * c]) / job.numbers[2 * c + 1];
      job.out.put(c, y, x, result);
    });
  }

 private:
  static FL_GPU uint64_t cast(uint64_t bits, Element from, Element to) {
    if (from.dtype == to.dtype) return bits;
    const double value = from.value(bits);
    if (to.dtype == DType::kBool) return value != 0 ? 1 : 0;
    if (to.is_float()) return to.nearest(value);
    if (from.is_float()) return to.nearest(trunc(value));
    // A double would round the largest integers.
    return value < 0 ? std::max(from.with_sign(bits), to.lowest()) : std::min(bits, to.largest());
  }
};

}  // namespace image

struct EraseValues : image::Erasing {};
FL_KERNEL(EraseValues);
struct MapNumbers : image::Mapping {};
FL_KERNEL(MapNumbers);

}  // namespace feedline::cuda
