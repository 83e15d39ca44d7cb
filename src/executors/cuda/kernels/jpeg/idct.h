#pragma once

#include <algorithm>

#include "executors/cuda/kernels/jpeg/common.h"

namespace feedline::cuda {

/// Dequantizes and transforms a block of coefficients with each thread, in its registers.
struct JpegIdct {
  static constexpr int kThreads = 128;

  struct Job {
    const JpegBlock* in;
    const JpegTables* tables;
    /// A plane for each component, one after another, each exactly as wide as its blocks.
    EightSamples* out;
    JpegMcus mcus;
    int luma_across;  ///< The blocks across one MCU.
    int chroma_across;
  };

  struct Shared {
    /// The ninth element is padding, which puts neighbouring threads' blocks in different banks.
    std::array<std::array<EightCoefficients, 9>, kThreads> blocks;
    std::array<JpegBlock, FL_JPEG_MAX_COMPONENTS> quantizers;
  };

  static int64_t blocks(const JpegMcus& mcus) {
    return (mcus.all_blocks() + kThreads - 1) / kThreads;
  }

  static FL_GPU void run(const Job& given, int tile, const Block<Shared>& block) {
    const Job job = given;
    const int first = tile * kThreads;
    const int count = std::min(job.mcus.all_blocks() - first, int{kThreads});
    // Load through shared memory, so that neighbouring threads read neighbouring bytes.
    block.each([&](int thread, Shared& shared) {
      const int part = thread % 8;
      FL_UNROLL
      for (int round = 0; round < 8; ++round) {
        const int i = round * (kThreads / 8) + thread / 8;
        shared.blocks[i][part] = job.in[first + std::min(i, count - 1)][part];
      }
      if (const int c = thread / 8; c < job.mcus.components) {
        shared.quantizers[c][part] = job.tables[c].quantizers[part];
      }
    });
    block.each([&](int thread, Shared& shared) {
      if (thread >= count) return;
      const Place place = place_of(job, first + thread);
      transform(shared.blocks[thread].data(), shared.quantizers[place.component], place);
    });
  }

 private:
  struct Place {
    int component;
    EightSamples* corner;
    int row_step;
  };

  static FL_GPU Place place_of(const Job& job, int block) {
    const JpegMcus& mcus = job.mcus;
    const int mcu = block / mcus.blocks;
    const int component = mcus.component_of(block % mcus.blocks);
    const int before = component == 0 ? 0 : mcus.luma_blocks + (component - 1) * mcus.chroma_blocks;
    const int own = block % mcus.blocks - before;
    const int across = component == 0 ? job.luma_across : job.chroma_across;
    const int down = (component == 0 ? mcus.luma_blocks : mcus.chroma_blocks) / across;
    const int row = mcu / mcus.columns * down + own / across;
    const int column = mcu % mcus.columns * across + own % across;
    const int row_step = mcus.columns * across;
    const int64_t blocks_above = before * mcus.rows * mcus.columns + row * row_step;
    return {component, job.out + 8 * blocks_above + column, row_step};
  }

  // Computes fl_jpeg_idct, unrolled so that every index is a constant.
  static FL_GPU void transform(const EightCoefficients* coefficients, const JpegBlock& quantizers,
                               const Place& place) {
    std::array<int16_t, 64> values;
    FL_UNROLL
    for (int part = 0; part < 8; ++part) {
      const EightCoefficients levels = coefficients[part];
      const EightCoefficients steps = quantizers[part];
      FL_UNROLL
      for (int i = 0; i < 8; ++i) {
        values[fl_jpeg_unzigzag(8 * part + i)] =
            static_cast<int16_t>(levels.values[i] * steps.values[i]);
      }
    }
    const uint32_t shift = fl_jpeg_idct_shift(8);
    std::array<int32_t, 8> line;
    FL_UNROLL
    for (int x = 0; x < 8; ++x) {
      fl_jpeg_idct_pass(&values[x], 8, 8, 0, shift, line.data());
      FL_UNROLL
      for (int y = 0; y < 8; ++y) {
        values[8 * y + x] = static_cast<int16_t>(fl_jpeg_clamp(line[y], INT16_MIN, INT16_MAX));
      }
    }
    FL_UNROLL
    for (int y = 0; y < 8; ++y) {
      fl_jpeg_idct_pass(&values[8 * y], 1, 8, 128U << (shift + 7), shift + 7, line.data());
      EightSamples row;
      FL_UNROLL
      for (int x = 0; x < 8; ++x) row.values[x] = fl_jpeg_clamp(line[x], 0, 255);
      place.corner[y * place.row_step] = row;
    }
  }
};
FL_KERNEL(JpegIdct);

}  // namespace feedline::cuda
