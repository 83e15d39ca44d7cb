#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>

#include "core/hash.h"
#include "core/threads/clock.h"

namespace feedline {

/// A remote worker that is up, and what has been measured of it.
class WorkerState {
 public:
  struct Description {
    std::string node;
    /// Identifies the worker. It is the same for every trainer, and after a restart.
    uint64_t key = 0;
    int64_t least_request = 1;
  };

  /// The worker computes one request while one reply is being sent and the next request waits.
  static constexpr int kRequestsInFlight = 3;

  explicit WorkerState(Description description) : description_(std::move(description)) {}

  const std::string& node() const { return description_.node; }
  /// The worker with the highest affinity owns a sample (rendezvous hashing). So when a worker
  /// comes or goes, only its own samples change owners.
  uint64_t affinity_for(int64_t index) const {
    return mix_bits(mix_bits(index + 1) ^ description_.key);
  }

  /// Returns the worker's speed in samples a second, or 0 until it has replied.
  double rate() const { return seconds_ > 0 ? samples_ / seconds_ : 0; }
  /// Returns the number of samples in a request: enough that the cost of a call, about 5 ms, is
  /// small, and few enough that little is lost with the worker.
  int64_t request_size() const {
    constexpr double kSeconds = 0.15;
    constexpr double kMostBytes = 32e6;
    constexpr double kMostSamples = 4096;
    const double fitting = kMostBytes * samples_ / std::max(bytes_, 1.0);
    return std::max(description_.least_request,
                    static_cast<int64_t>(std::min({rate() * kSeconds, fitting, kMostSamples})));
  }
  /// Returns the time after which a request's samples are sent to other workers too.
  Clock::duration timeout() const {
    using namespace std::chrono_literals;
    return seconds_ > 0 ? std::max<Clock::duration>(4 * latency_, 500ms) : 5s;
  }

  int in_flight() const { return in_flight_; }
  /// Returns whether a request is overdue. The worker then gets no more until it replies.
  bool is_stalled() const { return is_stalled_; }
  void stall() { is_stalled_ = true; }

  void note_request() {
    if (in_flight_++ == 0) busy_since_ = Clock::now();
  }
  /// Returns how long it has worked since its last reply.
  Clock::duration note_reply(Clock::time_point sent, int64_t samples, int64_t bytes) {
    constexpr double kDecay = 0.9;
    const Clock::time_point now = Clock::now();
    const Clock::duration worked = now - std::exchange(busy_since_, now);
    seconds_ = seconds_ * kDecay + std::chrono::duration<double>(worked).count();
    samples_ = samples_ * kDecay + static_cast<double>(samples);
    bytes_ = bytes_ * kDecay + static_cast<double>(bytes);
    latency_ = latency_ == Clock::duration() ? now - sent : (3 * latency_ + (now - sent)) / 4;
    --in_flight_;
    is_stalled_ = false;
    return worked;
  }

 private:
  Description description_;
  int in_flight_ = 0;
  bool is_stalled_ = false;
  Clock::time_point busy_since_;
  Clock::duration latency_{};
  // Sums over its replies, in which older ones count for less.
  double seconds_ = 0;
  double samples_ = 0;
  double bytes_ = 0;
};

}  // namespace feedline
