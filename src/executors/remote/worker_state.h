#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "core/hash.h"
#include "runtime/statistics.h"

namespace feedline {

/// A remote worker that is up, and what has been measured of it.
class Seat {
 public:
  struct Description {
    std::string node;
    /// Tells it from the pool's others, alike for every trainer and after a restart.
    uint64_t key = 0;
    int64_t least_request = 1;
  };

  /// One is being made, one is on the wire, and one waits its turn.
  static constexpr int kRequestsInFlight = 3;

  explicit Seat(Description description) : description_(std::move(description)) {}

  const std::string& node() const { return description_.node; }
  /// The seat that has the highest owns the sample. So when one comes or goes, only its own move.
  uint64_t claim_on(int64_t index) const {
    return mix_bits(mix_bits(index + 1) ^ description_.key);
  }

  /// In samples a second, or 0 until it has replied.
  double rate() const { return seconds_ > 0 ? samples_ / seconds_ : 0; }
  /// Long enough that a call's cost, some 5 ms, is small, and short enough that little is in
  /// flight.
  int64_t request_size() const {
    constexpr double kSeconds = 0.15;
    constexpr double kMostBytes = 32e6;
    constexpr double kMostSamples = 4096;
    const double fitting = kMostBytes * samples_ / std::max(bytes_, 1.0);
    return std::max(description_.least_request,
                    static_cast<int64_t>(std::min({rate() * kSeconds, fitting, kMostSamples})));
  }
  /// After this, a request's samples go to others too.
  Clock::duration patience() const {
    using namespace std::chrono_literals;
    return seconds_ > 0 ? std::max<Clock::duration>(4 * latency_, 500ms) : 5s;
  }

  int in_flight() const { return in_flight_; }
  /// Whether a request is overdue. It then gets no more until it answers.
  bool is_stalled() const { return is_stalled_; }
  void stall() { is_stalled_ = true; }

  void note_request() {
    if (in_flight_++ == 0) busy_since_ = Clock::now();
  }
  /// Returns how long it has worked since its last reply.
  Clock::duration note_reply(Clock::time_point sent, int64_t samples, int64_t bytes) {
    constexpr double kMemory = 0.9;
    const Clock::time_point now = Clock::now();
    const Clock::duration worked = now - std::exchange(busy_since_, now);
    seconds_ = seconds_ * kMemory + std::chrono::duration<double>(worked).count();
    samples_ = samples_ * kMemory + static_cast<double>(samples);
    bytes_ = bytes_ * kMemory + static_cast<double>(bytes);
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
