#pragma once

#include <cstdint>

#include "core/threads/clock.h"

namespace feedline {

/// Decides whether remote workers save the trainer more time than receiving their samples takes.
/// If not, a trainer that is short of batches is faster alone.
class WorkerBenefit {
 public:
  /// Records a reply, on whose samples the worker has spent `seconds`.
  void note_reply(int64_t samples, int64_t bytes, double seconds) {
    constexpr double kDecay = 0.8;
    samples_ = samples_ * kDecay + static_cast<double>(samples);
    saved_ = saved_ * kDecay + seconds;
    cost_ = cost_ * kDecay + kSecondsPerSample * static_cast<double>(samples) +
            kSecondsPerByte * static_cast<double>(bytes);
  }

  /// Returns whether the trainer should make a job's samples itself. `read_seconds` is the time
  /// that it has spent in the source so far.
  bool should_bypass(int64_t samples, bool is_short, double read_seconds, Clock::time_point now) {
    if (saved_ >= cost_ || is_reading_slow_) return is_bypassing_ = false;
    if (!is_bypassing_ && !is_short) return false;
    if (is_bypassing_ && now - began_ >= kTrialInterval) {
      // The workers may be near to storage that the trainer is far from.
      const double each = (read_seconds - read_before_) / static_cast<double>(bypassed_);
      is_reading_slow_ = each > cost_ / samples_;
      begin(read_seconds, now);
      return false;  // This job shows whether the samples have become more costly.
    }
    if (!is_bypassing_) begin(read_seconds, now);
    bypassed_ += samples;
    return true;
  }
  bool is_bypassing() const { return is_bypassing_; }

  static constexpr std::chrono::seconds kTrialInterval{5};

 private:
  // What a sample costs the trainer's machine, with Ray's own processes, and a margin of a quarter.
  // benchmarks/suites/ray_workers.py measures that.
  static constexpr double kSecondsPerSample = 6e-6;
  static constexpr double kSecondsPerByte = 2.2e-9;

  void begin(double read_seconds, Clock::time_point now) {
    is_bypassing_ = true;
    began_ = now;
    read_before_ = read_seconds;
    bypassed_ = 1;  // It is divided by.
  }

  // Sums over the replies, in which older ones count for less.
  double samples_ = 0;
  double saved_ = 0;
  double cost_ = 0;

  bool is_bypassing_ = false;
  bool is_reading_slow_ = false;
  Clock::time_point began_;
  double read_before_ = 0;
  int64_t bypassed_ = 0;
};

}  // namespace feedline
