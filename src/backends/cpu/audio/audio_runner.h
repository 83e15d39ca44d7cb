#pragma once

#include <array>
#include <memory>
#include <vector>

#include "backends/cpu/audio/fft_plan.h"
#include "backends/cpu/audio/signal_kernels.h"
#include "core/memory.h"
#include "plan/audio/chain.h"

namespace feedline::cpu {

/// Runs audio chains one step at a time, each on only the interval that is needed. It reuses its
/// tables and two buffers from clip to clip.
class AudioRunner {
 public:
  void run(const audio::Chain& chain, const Array& out, Arena& arena);

 private:
  struct Buffer {
    std::shared_ptr<void> memory;
    int64_t capacity = 0;
  };

  /// Returns `count` uninitialized lines, in the buffer that the previous call did not use.
  Lines fresh_lines(int64_t count, audio::Interval time);
  void release_large_buffers();

  Lines slice(const audio::Slice& slice, int64_t length, Lines in, audio::Interval time);
  Lines resample(const audio::Resample& resample, Lines in, audio::Interval time);
  Lines transform(const audio::Spectrum& spectrum, const audio::Project* project, Lines in,
                  audio::Interval time, Arena& arena);
  Lines project(const audio::Project& project, int64_t rows, Lines in);

  std::array<Buffer, 2> buffers_;
  /// The spare values before and after each new line, which later steps need.
  int64_t margin_ = 0;
  std::vector<SincTable> sinc_tables_;
  std::vector<FftPlan> fft_plans_;
};

}  // namespace feedline::cpu
