#pragma once

#include "executors/cuda/kernels/jpeg/common.h"
#include "plan/arithmetic.h"

namespace feedline::cuda {

/// Upsamples the chroma, and converts to planes of RGB or to gray, eight pixels at a time.
struct JpegColor {
  static constexpr int kThreads = 256;
  static constexpr int kTile = 4 * kThreads;
  using Shared = Nothing;

  /// Columns and strides count groups of eight samples.
  struct Job {
    const EightSamples* luma;
    const EightSamples* cb;
    const EightSamples* cr;
    EightSamples* out;  ///< The output's rows have no gaps between them.
    int luma_step;
    int chroma_step;
    FlJpegPlane chroma;
    int top;
    int left;
    int rows;
    int columns;
    bool gray;
  };

  static int64_t blocks(int64_t eights) { return (eights + kTile - 1) / kTile; }

  static FL_GPU void run(const Job& given, int tile, const Block<Shared>& block) {
    const Job job = given;
    const int count = job.rows * job.columns;
    const int end = count - tile * kTile < kTile ? count : (tile + 1) * kTile;
    block.each([&](int thread, Shared&) {
      for (int i = tile * kTile + thread; i < end; i += kThreads) {
        const int y = job.top + i / job.columns;
        const int x = job.left + i % job.columns;
        convert(job.luma[y * job.luma_step + x], upsample(job, job.cb, y, x),
                upsample(job, job.cr, y, x), job.gray, job.out + i, count);
      }
    });
  }

 private:
  // Computes fl_jpeg_upsample for eight pixels, doing the work that they have in common once.
  static FL_GPU EightSamples upsample(const Job& job, const EightSamples* samples, int y, int x) {
    const FlJpegPlane& plane = job.chroma;
    const bool tall = plane.stretch_y == 2;
    if (!tall && plane.stretch_x == 1) return samples[y * job.chroma_step + x];

    const uint32_t far_y = tall ? fl_jpeg_far_sample(y, 2, plane.height, plane.smooth) : y;
    const EightSamples* near = samples + (tall ? y / 2 : y) * job.chroma_step;
    const EightSamples* far = samples + far_y * job.chroma_step;
    EightSamples result;
    if (plane.stretch_x == 1) {
      const EightSamples nearer = near[x];
      const EightSamples farther = far[x];
      const uint32_t rounding = fl_jpeg_upsample_rounding(&plane, 0, y);
      FL_UNROLL
      for (int i = 0; i < 8; ++i) {
        result.values[i] = (12 * nearer.values[i] + 4 * farther.values[i] + rounding) >> 4;
      }
      return result;
    }

    const std::array<uint32_t, 6> sums = column_sums(near, far, x, static_cast<int>(plane.width));
    FL_UNROLL
    for (int i = 0; i < 8; ++i) {
      const uint32_t own = sums[1 + i / 2];
      const uint32_t beside = sums[i / 2 + 2 * (i % 2)];
      const uint32_t sum = 3 * own + (plane.smooth ? beside : own);
      result.values[i] = (sum + fl_jpeg_upsample_rounding(&plane, i, y)) >> 4;
    }
    return result;
  }

  /// Returns the vertical sums of the four chroma columns under eight pixels, and of one on either
  /// side.
  static FL_GPU std::array<uint32_t, 6> column_sums(const EightSamples* near,
                                                    const EightSamples* far, int x, int width) {
    const auto sum_at = [&](int at) -> uint32_t {
      return 3 * reinterpret_cast<const uint8_t*>(near)[at] +
             reinterpret_cast<const uint8_t*>(far)[at];
    };
    // Rows hold whole blocks, so all four are there, even if the image ends among them.
    using FourSamples = JpegPack<uint8_t, 4>;
    const FourSamples nearer = reinterpret_cast<const FourSamples*>(near)[x];
    const FourSamples farther = reinterpret_cast<const FourSamples*>(far)[x];
    std::array<uint32_t, 6> sums;
    sums[0] = sum_at(std::max(4 * x - 1, 0));
    sums[5] = sum_at(std::min(4 * x + 4, width - 1));
    FL_UNROLL
    for (int i = 0; i < 4; ++i) {
      sums[1 + i] = 4 * x + i < width ? 3 * nearer.values[i] + farther.values[i] : sums[5];
    }
    return sums;
  }

  static FL_GPU void convert(EightSamples lumas, EightSamples cb, EightSamples cr, bool gray,
                             EightSamples* out, int64_t plane_step) {
    std::array<EightSamples, 3> planes;
    FL_UNROLL
    for (int i = 0; i < 8; ++i) {
      std::array<uint8_t, 3> rgb;
      fl_jpeg_to_rgb(lumas.values[i], cb.values[i], cr.values[i], rgb.data());
      // Compute gray as convert_channels does. The file's own luma differs wherever a colour was
      // clipped.
      if (gray) rgb[0] = luma(rgb[0], rgb[1], rgb[2]);
      FL_UNROLL
      for (int c = 0; c < 3; ++c) planes[c].values[i] = rgb[c];
    }
    out[0] = planes[0];
    if (gray) return;
    out[plane_step] = planes[1];
    out[2 * plane_step] = planes[2];
  }
};
FL_KERNEL(JpegColor);

}  // namespace feedline::cuda
