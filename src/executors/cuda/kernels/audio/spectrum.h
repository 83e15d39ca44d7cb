#pragma once

#include <algorithm>

#include "executors/cuda/kernels/audio/fft.h"
#include "executors/cuda/kernels/audio/lines.h"

namespace feedline::cuda {

/// Computes a Spectrum, and the Project after it. A block transforms some neighbouring frames of
/// one line in shared memory. Neighbouring threads take neighbouring frames, so they read the same
/// twiddle factors and weights, and store side by side.
struct AudioSpectrum {
  using Complex = sound::Complex;

  static constexpr int kThreads = 256;
  /// The points in shared memory. That is 40 kB, so four blocks fit a multiprocessor of an A100.
  static constexpr int kRoom = 5120;
  /// The most frames per block: as many points as lie side by side in the banks of shared memory.
  static constexpr int kMostFrames = 16;

  struct Layout {
    int size;
    /// The complex points of a frame. For an even size, two values make one point.
    int points;
    int stage_count;
    /// How many frames a block takes: a power of two.
    int frames;
    /// The distance between two frames' points, which is at least `points` + 1.
    int pitch;
  };
  struct Plan {
    Layout layout;
    /// The window. It is halved for an even size, since unpacking doubles the values.
    const float* window;
    const sound::Stage* stages;
    /// The twiddle factors for unpacking, followed by those of the stages.
    const Complex* turns;
    /// The position at which each frequency ends up. Frequency `points` gets the one after the
    /// last.
    const int* places;
  };
  struct Job {
    sound::Source in;
    sound::Sink out;
    Plan plan;
    /// If there are no bands, the bins are the output.
    sound::Bands bands;
    int hop;
    float power;
  };
  struct Shared {
    Complex points[kRoom];
  };

  static constexpr int blocks_in_line(int frames, const Layout& layout) {
    return (frames + layout.frames - 1) / layout.frames;
  }

  static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
    const Layout layout = job.plan.layout;
    const int tiles = blocks_in_line(job.out.length, layout);
    const int line = tile / tiles;
    const int first_frame = (tile - line * tiles) * layout.frames;
    const int frames = std::min(layout.frames, job.out.length - first_frame);
    const auto each_frame = [&](auto work) {
      block.each([&](int thread, Shared& shared) {
        const int frame = thread & (layout.frames - 1);
        if (frame >= frames) return;
        work(frame, shared.points + frame * layout.pitch,
             sound::Share{thread / layout.frames, kThreads / layout.frames});
      });
    };

    block.each([&](int thread, Shared& shared) {
      gather(job, line, first_frame, frames, thread, shared.points);
    });
    // The points are at offset `current`, which is 0 or `both`, the start of their second copy.
    const int both = layout.frames * layout.pitch;
    int current = 0;
    for (int number = 0; number < layout.stage_count; ++number) {
      const sound::Stage stage = job.plan.stages[number];
      const int next = stage.has_butterfly() ? current : both - current;
      each_frame([&](int /*frame*/, Complex* points, sound::Share own) {
        sound::run_stage(stage, job.plan.turns, points + current, points + next, layout.points,
                         own);
      });
      current = next;
    }
    each_frame([&](int /*frame*/, Complex* points, sound::Share own) {
      find_powers(job.plan, job.power, points + current, own);
    });
    each_frame([&](int frame, const Complex* points, sound::Share own) {
      store(job, line, first_frame + frame, points + current, own);
    });
  }

  /// Loads the windowed frames. Here neighbouring threads take neighbouring input values.
  static FL_GPU void gather(const Job& job, int line, int first_frame, int frames, int thread,
                            Complex* out) {
    const sound::Source in = job.in;
    const Layout layout = job.plan.layout;
    const float* window = job.plan.window;
    const int hop = job.hop;
    const bool is_packed = layout.points != layout.size;
    for (int i = thread; i < frames * layout.points; i += kThreads) {
      const int frame = i / layout.points;
      const int point = i - frame * layout.points;
      const int start = (first_frame + frame) * hop;
      const auto weighted = [&](int n) { return in.at(line, start + n) * window[n]; };
      out[frame * layout.pitch + point] =
          is_packed ? Complex{weighted(2 * point), weighted(2 * point + 1)}
                    : Complex{weighted(point), 0};
    }
  }

  static FL_GPU float raised(float square, float power) {
    if (power == 2) return square;
    return power == 1 ? sqrtf(square) : powf(square, power / 2);
  }

  /// Stores each bin's power in the real part of its point.
  static FL_GPU void find_powers(const Plan plan, float power, Complex* points, sound::Share own) {
    const int count = plan.layout.points;
    for (int k = own.first; k <= count / 2; k += own.step) {
      Complex& low = points[plan.places[k]];
      const Complex a = low;
      if (count == plan.layout.size) {
        low.re = raised(squared(a), power);
        continue;
      }
      Complex& high = points[plan.places[count - k]];
      const Complex b = k == 0 ? a : high;
      const Complex even{a.re + b.re, a.im - b.im};
      const Complex odd = Complex{a.im + b.im, b.re - a.re} * plan.turns[k];
      low.re = raised(squared(even + odd), power);
      high.re = raised(squared(even - odd), power);
    }
  }

  static FL_GPU void store(const Job& job, int line, int time, const Complex* points,
                           sound::Share own) {
    const sound::Sink out = job.out;
    const sound::Bands bands = job.bands;
    const auto bin = [points, places = job.plan.places](int k) { return points[places[k]].re; };
    const int rows = bands.count > 0 ? bands.count : job.plan.layout.size / 2 + 1;
    for (int row = own.first; row < rows; row += own.step) {
      out.put(line * rows + row, time, bands.count > 0 ? bands.sum(row, bin) : bin(row));
    }
  }
};
FL_KERNEL(AudioSpectrum);

}  // namespace feedline::cuda
