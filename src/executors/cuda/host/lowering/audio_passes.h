#pragma once

#include "executors/cuda/host/recipe.h"
#include "executors/cuda/kernels/audio/lines.h"

// Each function adds one audio kernel's pass to a recipe.

namespace feedline::cuda::sound {

/// A Source whose buffer has no address yet.
struct Input {
  Buffer values;
  Source source;

  static Input whole(Buffer values, int lines, int length) {
    return {values, {nullptr, lines, length, length}};
  }
  bool is_whole() const { return source.shift == 0 && source.length == source.held; }
  Source placed(const Addresses& at) const;
};

/// The same for a Sink.
struct Output {
  Buffer values;
  int lines;
  int length;
  std::optional<Buffer> steps;
  int step_count;
  std::optional<Buffer> measured;

  Sink placed(const Addresses& at) const;
};

void add_copy(Recipe& recipe, const Input& in, const Output& out);
void add_emphasis(Recipe& recipe, const Input& in, const Output& out, audio::Emphasis emphasis);
/// The two times are those of the first input and the first output, in the whole clip.
void add_resample(Recipe& recipe, const Input& in, const Output& out,
                  const audio::Resample& resample, int64_t in_time, int64_t out_time);
/// The spectrum must fit. `project` may be null.
void add_spectrum(Recipe& recipe, const Input& in, const Output& out,
                  const audio::Spectrum& spectrum, const audio::Project* project);
void add_project(Recipe& recipe, const Input& in, const Output& out, const audio::Project& project);

// These return what they measure, for an Output.
Buffer add_lowest(Recipe& recipe, const Input& in, audio::LimitRange limit);
Buffer add_mean(Recipe& recipe, const Input& in);
Buffer add_noise_gains(Recipe& recipe, const Input& in, audio::Noise noise);

}  // namespace feedline::cuda::sound
