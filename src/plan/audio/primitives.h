#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "feedline/array.h"

// All that back ends know of audio, which is float32 with time as its last axis.
// src/backends/reference/audio.cc defines what each one computes.

namespace feedline::audio {

/// A part of an axis.
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t length() const { return end - begin; }
  bool contains(int64_t at) const { return at >= begin && at < end; }
  bool operator==(const Interval&) const = default;
};

/// The shape (length), (rows, length) or (planes, rows, length). A waveform has a row for each
/// channel. A spectrogram has one for each band, and a plane for each channel.
struct Extents {
  int axes = 1;
  int64_t planes = 1;
  int64_t rows = 1;
  int64_t length = 0;

  int64_t lines() const { return planes * rows; }
  Shape shape() const;
};

/// What lies before and after a clip, named as in numpy.pad.
enum class PadMode : uint8_t { kConstant, kEdge, kReflect, kWrap };

/// Takes a stretch of time, which may reach outside the clip: crop and pad.
struct Slice {
  Interval time;
  PadMode outside = PadMode::kConstant;
  float fill = 0;

  /// The time within `length` that output `at` takes, or -1 for the fill.
  int64_t source(int64_t at, int64_t length) const;
};

/// Makes `to` values of every `from`, by a windowed sinc. The two have no common factor.
struct Resample {
  int64_t from = 1;
  int64_t to = 1;
  int zero_crossings = 6;
  double rolloff = 0.99;
  /// Of a Kaiser window. Without it, the window is Hann's.
  std::optional<double> beta = std::nullopt;

  /// The filter's cutoff, as a share of the input's highest frequency.
  double cutoff() const;
  /// How many inputs make an output: a multiple of 8.
  int64_t taps() const;
  /// The first of them, which may lie before the clip.
  int64_t first_tap(int64_t at) const;
  bool operator==(const Resample&) const = default;
};

/// No Resample has more weights: `to` times its taps.
inline constexpr int64_t kMaxResampleWeights = 1 << 23;
/// The weights of outputs 0 to `to` - 1, one after another. Later outputs repeat them.
std::vector<float> resample_weights(const Resample& resample);

/// x * gain + offset, kept within plus and minus `limit`.
struct Scale {
  float gain = 1;
  float offset = 0;
  float limit = __builtin_inff();
};

/// Subtracts `share` of the value before.
struct Emphasis {
  float coefficient;
};

/// Adds white noise with `share` of each line's energy.
struct Noise {
  uint64_t key;
  double energy_ratio;
};

/// The magnitudes of the Fourier transform of each frame that fits, raised to `power`.
struct Spectrum {
  std::shared_ptr<const std::vector<float>> window;  ///< As long as a frame.
  int64_t hop;
  float power = 2;

  int64_t size() const { return std::ssize(*window); }
  int64_t bins() const { return size() / 2 + 1; }
};

/// The weights of some neighbouring rows.
struct Band {
  int64_t first = 0;
  std::vector<float> weights;
};

/// Makes a row for each band, as a weighted sum: mel filters, and the cosine transform.
struct Project {
  std::shared_ptr<const std::vector<Band>> bands;
};

/// factor * ln(max(x + offset, floor)), for a floor that is positive and normal.
struct Logarithm {
  float factor;
  float floor;
  float offset = 0;
};

/// Raises whatever is further than `range` below the largest value.
struct LimitRange {
  float range;
};

/// Overwrites some rows of each plane, and some stretches of time.
struct Mask {
  struct Part {
    int64_t plane;  ///< Or kAllPlanes.
    Interval rows;
    Interval time;
  };
  static constexpr int64_t kAllPlanes = -1;

  std::vector<Part> parts;
  /// By default the mean of all values.
  std::optional<float> fill;
};

using Primitive = std::variant<Slice, Resample, Scale, Emphasis, Noise, Spectrum, Project,
                               Logarithm, LimitRange, Mask>;

Extents output_extents(const Primitive& primitive, Extents input);
/// The input that `output` depends on. It is within the input, and never empty.
Interval needed(const Primitive& primitive, const Extents& input, Interval output);
std::string_view primitive_name(const Primitive& primitive);

}  // namespace feedline::audio
