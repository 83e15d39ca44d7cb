#pragma once

#include <algorithm>

#include "executors/cuda/kernels/audio/lines.h"

// Kernels that measure the whole clip, for the value steps that need that. Sums are added in the
// CPU's order, so that they round alike. Each line is therefore added up by one thread.

namespace feedline::cuda {

/// Finds the lowest value that a LimitRange keeps. It takes one block.
struct AudioLowest {
  static constexpr int kThreads = 512;
  struct Job {
    sound::Source in;
    float* out;
    float range;
  };
  struct Shared {
    float largest[kThreads];
  };

  static FL_GPU void run(const Job& job, int /*tile*/, const Block<Shared>& block) {
    block.each([in = job.in](int thread, Shared& shared) {
      float largest = -INFINITY;
      for (int i = thread; i < in.lines * in.length; i += kThreads) {
        // With the arguments in this order, a NaN is ignored.
        largest = sound::at_least(largest, in.at(i / in.length, i % in.length));
      }
      shared.largest[thread] = largest;
    });
    for (int half = kThreads / 2; half > 0; half /= 2) {
      block.each([&](int thread, Shared& shared) {
        if (thread >= half) return;
        const float largest =
            sound::at_least(shared.largest[thread], shared.largest[thread + half]);
        shared.largest[thread] = largest;
        if (half == 1) *job.out = largest - job.range;
      });
    }
  }
};
FL_KERNEL(AudioLowest);

/// Finds the mean of all values. It takes one block.
struct AudioMean {
  static constexpr int kThreads = 256;
  struct Job {
    sound::Source in;
    float* out;
  };
  struct Shared {
    double of_line[kThreads];
    double total;
  };

  static FL_GPU void run(const Job& job, int /*tile*/, const Block<Shared>& block) {
    const sound::Source in = job.in;
    for (int first = 0; first < in.lines; first += kThreads) {
      const int count = std::min(in.lines - first, int{kThreads});
      block.each([&](int thread, Shared& shared) {
        if (thread >= count) return;
        double sum = 0;
        if (const float* values = in.find(first + thread, 0, in.length)) {
          for (int time = 0; time < in.length; ++time) sum += values[time];
        } else {
          for (int time = 0; time < in.length; ++time) sum += in.at(first + thread, time);
        }
        shared.of_line[thread] = sum;
      });
      block.each([&](int thread, Shared& shared) {
        if (thread != 0) return;
        double total = first == 0 ? 0 : shared.total;
        for (int i = 0; i < count; ++i) total += shared.of_line[i];
        shared.total = total;
        if (first + count == in.lines)
          *job.out = static_cast<float>(total / (in.lines * in.length));
      });
    }
  }
};
FL_KERNEL(AudioMean);

/// Finds the gain of a Noise, with a block for each line. One thread in each of the first two warps
/// adds up a chunk's squares, while the other warps compute the next chunk's.
struct AudioNoiseGain {
  static constexpr int kThreads = 256;
  static constexpr int kWarp = 32;
  static constexpr int kMakers = kThreads - 2 * kWarp;
  static constexpr int kChunk = 4 * kMakers;
  struct Job {
    sound::Source in;
    float* out;
    audio::Noise noise;
  };
  struct Energy {
    double squares[2][kChunk];
    double total;
  };
  struct Shared {
    /// The signal's, and then the noise's. If a thread chose between two members instead, nvcc
    /// would load both totals, and so race with the other thread's store.
    Energy energies[2];
  };

  static FL_GPU void add_chunk(Energy& energy, int chunk, int length) {
    const double* squares = energy.squares[chunk % 2];
    const int count = std::min(length - chunk * kChunk, int{kChunk});
    double total = chunk == 0 ? 0 : energy.total;
    for (int i = 0; i < count; ++i) total += squares[i];
    energy.total = total;
  }

  static FL_GPU void run(const Job& job, int line, const Block<Shared>& block) {
    const sound::Source in = job.in;
    const uint64_t key = job.noise.key;
    for (int chunk = 0; (chunk - 1) * kChunk < in.length; ++chunk) {
      block.each([&](int thread, Shared& shared) {
        if (thread < 2 * kWarp) {
          if (chunk == 0 || thread % kWarp != 0) return;
          return add_chunk(shared.energies[thread / kWarp], chunk - 1, in.length);
        }
        const int first = chunk * kChunk;
        for (int i = thread - 2 * kWarp; i < kChunk && first + i < in.length; i += kMakers) {
          const double value = in.at(line, first + i);
          const double added = noise_value(key, line * in.length + first + i);
          shared.energies[0].squares[chunk % 2][i] = value * value;
          shared.energies[1].squares[chunk % 2][i] = added * added;
        }
      });
    }
    block.each([&](int thread, Shared& shared) {
      if (thread != 0) return;
      const double energy = shared.energies[1].total;
      // Adding -0 changes nothing, not even a zero's sign.
      job.out[line] = energy == 0 ? -0.0F
                                  : static_cast<float>(sqrt(job.noise.energy_ratio *
                                                            shared.energies[0].total / energy));
    });
  }
};
FL_KERNEL(AudioNoiseGain);

}  // namespace feedline::cuda
