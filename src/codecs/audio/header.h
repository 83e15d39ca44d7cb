#pragma once

#include <cstdint>

namespace feedline::audio {

inline constexpr int kMaxSampleRate = 1 << 20;
inline constexpr int kMaxChannels = 64;
/// The most frames that a clip may have. Its frames times any rate then fit 64 bits.
inline constexpr int64_t kMaxFrames = int64_t{1} << 36;

struct Header {
  int channels = 1;
  int sample_rate = 0;
  int64_t frames = 0;

  double seconds() const { return static_cast<double>(frames) / sample_rate; }
};

}  // namespace feedline::audio
