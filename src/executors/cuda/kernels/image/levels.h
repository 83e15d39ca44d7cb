#pragma once

#include "executors/cuda/kernels/image/tiles.h"

// The kernels that compute the tables of Levels. Each thread handles one of the 256 byte values.

namespace feedline::cuda {
namespace image {

inline constexpr int kByteValues = 256;

struct Counting : ByTile {
  static_assert(kThreads == kByteValues);

  struct Job {
    Source in;
    Tiles tiles;
    /// One histogram for each channel, which must start at zero.
    uint32_t* histograms;
  };
  struct Shared {
    uint32_t counts[Tile::kMaxChannels][kByteValues];
  };

  static FL_GPU void run(const Job& given, int number, const Block<Shared>& block) {
    const Job job = given;
    const Tile tile = job.tiles[number];
    const Span channels = tile.channels;
    block.each([&](int value, Shared& shared) {
      for (auto& counts : shared.counts) counts[value] = 0;
    });
    block.each([&](int thread, Shared& shared) {
      tile.visit(thread, [&](int y, int x) {
        for (int c = channels.begin; c < channels.end; ++c) {
          atomic_add(shared.counts[c - channels.begin][job.in.get<int>(c, y, x)], 1U);
        }
      });
    });
    block.each([&](int value, Shared& shared) {
      for (int c = channels.begin; c < channels.end; ++c) {
        const uint32_t count = shared.counts[c - channels.begin][value];
        if (count > 0) atomic_add(job.histograms[int64_t{c} * kByteValues + value], count);
      }
    });
  }
};

/// Computes equalizing_table or stretching_table, with a block for each channel.
struct Leveling {
  static constexpr int kThreads = kByteValues;

  struct Job {
    const uint32_t* histograms;
    uint8_t* tables;
    Levels levels;
  };
  struct Shared {
    uint32_t counts[kByteValues];
  };

  static FL_GPU void run(const Job& job, int channel, const Block<Shared>& block) {
    const int64_t first = int64_t{channel} * kByteValues;
    block.each(
        [&](int value, Shared& shared) { shared.counts[value] = job.histograms[first + value]; });
    block.each([&](int value, Shared& shared) {
      job.tables[first + value] = to_byte(entry(job.levels, shared, value));
    });
  }

 private:
  static FL_GPU int entry(Levels levels, const Shared& histogram, int value) {
    int low = -1;
    int high = 0;
    int darker = 0;
    int total = 0;
    for (int other = 0; other < kByteValues; ++other) {
      const auto count = static_cast<int>(histogram.counts[other]);
      if (count == 0) continue;
      if (low < 0) low = other;
      high = other;
      total += count;
      if (other < value) darker += count;
    }
    if (levels == Levels::kStretch) return high > low ? (value - low) * 255 / (high - low) : value;
    const int per_level = (total - static_cast<int>(histogram.counts[high])) / 255;
    return per_level > 0 ? (darker + per_level / 2) / per_level : value;
  }
};

}  // namespace image

struct CountBytes : image::Counting {};
FL_KERNEL(CountBytes);
struct MakeLevels : image::Leveling {};
FL_KERNEL(MakeLevels);

}  // namespace feedline::cuda
