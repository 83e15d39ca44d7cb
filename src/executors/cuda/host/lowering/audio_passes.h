#pragma once

#include "executors/cuda/host/gpu_program.h"
#include "executors/cuda/kernels/audio/lines.h"

// Each function adds one audio kernel's pass to a program.

namespace feedline::cuda::sound {

/// A Source whose buffer has no address yet.
struct Input {
  Buffer values;
  Source source;

  static Input whole(Buffer values, int lines, int length) {
    return {values, {nullptr, lines, length, length}};
  }
  bool is_whole() const { return source.shift == 0 && source.length == source.held; }
  Source with_addresses(const Addresses& at) const;
};

/// A Sink whose buffers have no address yet.
struct Output {
  Buffer values;
  int lines;
  int length;
  std::optional<Buffer> steps;
  int step_count;
  std::optional<Buffer> measured;

  Sink with_addresses(const Addresses& at) const;
};

void add_copy(GpuProgram& program, const Input& in, const Output& out);
void add_emphasis(GpuProgram& program, const Input& in, const Output& out,
                  audio::Emphasis emphasis);
/// `in_time` and `out_time` are the times of the first input and output, in the whole clip.
void add_resample(GpuProgram& program, const Input& in, const Output& out,
                  const audio::Resample& resample, int64_t in_time, int64_t out_time);
/// The spectrum's table must fit shared memory. `project` may be null.
void add_spectrum(GpuProgram& program, const Input& in, const Output& out,
                  const audio::Spectrum& spectrum, const audio::Project* project);
void add_project(GpuProgram& program, const Input& in, const Output& out,
                 const audio::Project& project);

// Each of these returns the buffer of what it measures, for Output::measured.
Buffer add_lowest(GpuProgram& program, const Input& in, audio::LimitRange limit);
Buffer add_mean(GpuProgram& program, const Input& in);
Buffer add_noise_gains(GpuProgram& program, const Input& in, audio::Noise noise);

}  // namespace feedline::cuda::sound
