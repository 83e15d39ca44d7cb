#pragma once

#include "executors/cuda/kernels/audio/lines.h"
#include "executors/cuda/kernels/by_element.h"

// The audio kernels in which each output value is computed by one thread alone.

namespace feedline::cuda {

/// Converts 16-bit samples to floats from -1 to 1.
struct AudioWiden : ByElement {
  static constexpr float kStep = 0x1p-15F;
  struct Job {
    const int16_t* in;
    float* out;
    int count;
  };

  static constexpr float widened(int16_t sample) { return static_cast<float>(sample) * kStep; }

  static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
    visit(job.count, tile, block, [job](int64_t i) { job.out[i] = widened(job.in[i]); });
  }
};
FL_KERNEL(AudioWiden);

struct AudioFilter : ByElement {
  template <typename ValueAt>
  static FL_GPU void fill(const sound::Sink out, int tile, const Block<Shared>& block,
                          ValueAt value_at) {
    visit(out.count(), tile, block, [&](int64_t i) {
      const int line = static_cast<int>(i) / out.length;
      const int time = static_cast<int>(i) - line * out.length;
      out.put(line, time, value_at(line, time));
    });
  }
};

/// Applies slices and value steps when there is no other pass to apply them.
struct AudioCopy : AudioFilter {
  struct Job {
    sound::Source in;
    sound::Sink out;
  };

  static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
    fill(job.out, tile, block, [in = job.in](int line, int time) { return in.at(line, time); });
  }
};
FL_KERNEL(AudioCopy);

struct AudioEmphasis : AudioFilter {
  struct Job {
    sound::Source in;
    sound::Sink out;
    float share;
  };

  static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
    // The input has one extra value in front, unless it starts the clip.
    const int lead = job.in.length - job.out.length;
    fill(job.out, tile, block, [in = job.in, share = job.share, lead](int line, int time) {
      const float value = in.at(line, time + lead);
      return time + lead == 0 ? value : value - share * in.at(line, time + lead - 1);
    });
  }
};
FL_KERNEL(AudioEmphasis);

struct AudioResample : AudioFilter {
  /// A polyphase filter. Each period makes `to` outputs from `from` inputs, and output `time` is
  /// number `first_phase + time` from the start of the first period.
  struct Filter {
    /// The first tap of every phase, then the second, and so on, so that neighbouring threads read
    /// neighbouring weights.
    const float* weights;
    /// Each phase's first input, counted from the start of its period.
    const int* first_taps;
    int taps;
    int from;
    int to;
    int first_phase;
    /// Where in the input the first period starts.
    int origin;
  };
  struct Job {
    sound::Source in;
    sound::Sink out;
    Filter filter;
  };

  /// Computes one output with eight running sums, in the order of the CPU's vector code.
  template <typename TapAt>
  static FL_GPU float convolve(const Filter& filter, int phase, TapAt tap_at) {
    const float* weights = filter.weights + phase;
    float sums[8];
    for (int i = 0; i < 8; ++i) sums[i] = tap_at(i) * weights[i * filter.to];
    for (int tap = 8; tap < filter.taps; tap += 8) {
      for (int i = 0; i < 8; ++i) sums[i] += tap_at(tap + i) * weights[(tap + i) * filter.to];
    }
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) +
           ((sums[1] + sums[5]) + (sums[3] + sums[7]));
  }

  static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
    fill(job.out, tile, block, [in = job.in, filter = job.filter](int line, int time) {
      const int period = (filter.first_phase + time) / filter.to;
      const int phase = filter.first_phase + time - period * filter.to;
      const int first = filter.origin + period * filter.from + filter.first_taps[phase];
      if (const float* taps = in.find(line, first, filter.taps)) {
        return convolve(filter, phase, [taps](int tap) { return taps[tap]; });
      }
      return convolve(filter, phase, [&](int tap) {
        return first + tap >= 0 && first + tap < in.length ? in.at(line, first + tap) : 0.0F;
      });
    });
  }
};
FL_KERNEL(AudioResample);

struct AudioProject : AudioFilter {
  struct Job {
    sound::Source in;
    sound::Sink out;
    sound::Bands bands;
    int rows_in_plane;
  };

  static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
    fill(job.out, tile, block,
         [in = job.in, bands = job.bands, rows = job.rows_in_plane](int line, int time) {
           const int plane = line / bands.count;
           return bands.sum(line - plane * bands.count,
                            [&](int row) { return in.at(plane * rows + row, time); });
         });
  }
};
FL_KERNEL(AudioProject);

}  // namespace feedline::cuda
