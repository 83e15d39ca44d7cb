#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "feedline/array.h"

// The audio primitives: operators are expressed in these, and back ends know nothing else. Audio is
// float32, with time as its last axis. src/backends/reference/audio.cc defines what each one
// computes.

namespace feedline::audio {

/// A half-open range along an axis.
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

  /// Returns the number of lines. A line is one row of one plane, along time.
  int64_t lines() const { return planes * rows; }
  Shape shape() const;
};

/// What lies before and after a clip, named as in numpy.pad.
enum class PadMode : uint8_t { kConstant, kEdge, kReflect, kWrap };

/// Crops and pads: takes an interval of time, which may reach outside the clip.
struct Slice {
  Interval time;
  PadMode outside = PadMode::kConstant;
  float fill = 0;

  /// Returns the time in a clip of `length` that output `at` is copied from, or -1 for the fill.
  int64_t source(int64_t at, int64_t length) const;
};

/// Makes `to` outputs for every `from` inputs, with a windowed sinc filter. The two numbers have no
/// common factor.
struct Resample {
  int64_t from = 1;
  int64_t to = 1;
  int zero_crossings = 6;
  double rolloff = 0.99;
  /// If set, the window is Kaiser's, with this parameter. Otherwise it is Hann's.
  std::optional<double> beta = std::nullopt;

  /// Returns the filter's cutoff, as a fraction of the input's Nyquist frequency.
  double cutoff() const;
  /// Returns how many inputs make one output. It is a multiple of 8.
  int64_t taps() const;
  /// Returns the first input of output `at`, which may lie before the clip.
  int64_t first_tap(int64_t at) const;
  bool operator==(const Resample&) const = default;
};

/// The limit for a Resample's number of weights, which is `to * taps()`.
inline constexpr int64_t kMaxResampleWeights = 1 << 23;
/// Returns the weights of outputs 0 to `to` - 1, one output after another. Later outputs repeat
/// them.
std::vector<float> resample_weights(const Resample& resample);

/// x * gain + offset, kept within plus and minus `limit`.
struct Scale {
  float gain = 1;
  float offset = 0;
  float limit = __builtin_inff();
};

/// Pre-emphasis: y[i] = x[i] - coefficient * x[i - 1].
struct Emphasis {
  float coefficient;
};

/// Adds white noise to each line, with `energy_ratio` times that line's energy.
struct Noise {
  uint64_t key;
  double energy_ratio;
};

/// A short-time Fourier transform: the magnitudes of each whole frame's transform, raised to
/// `power`.
struct Spectrum {
  std::shared_ptr<const std::vector<float>> window;  ///< As long as a frame.
  int64_t hop;
  float power = 2;

  int64_t size() const { return std::ssize(*window); }
  int64_t bins() const { return size() / 2 + 1; }
};

/// The weights of consecutive input rows, starting at row `first`.
struct Band {
  int64_t first = 0;
  std::vector<float> weights;
};

/// Makes one output row for each band, as a weighted sum of input rows. It serves mel filters and
/// the cosine transform.
struct Project {
  std::shared_ptr<const std::vector<Band>> bands;
};

/// factor * ln(max(x + offset, floor)). `floor` must be positive, and not denormal.
struct Logarithm {
  float factor;
  float floor;
  float offset = 0;
};

/// Clamps all values to at least the largest value minus `range`.
struct LimitRange {
  float range;
};

/// Overwrites rectangles of rows and time, as SpecAugment does.
struct Mask {
  struct Part {
    int64_t plane;  ///< A plane's index, or kAllPlanes.
    Interval rows;
    Interval time;
  };
  static constexpr int64_t kAllPlanes = -1;

  std::vector<Part> parts;
  /// The value to write. If it is unset, the mean of all values is written.
  std::optional<float> fill;
};

using Primitive = std::variant<Slice, Resample, Scale, Emphasis, Noise, Spectrum, Project,
                               Logarithm, LimitRange, Mask>;

Extents output_extents(const Primitive& primitive, Extents input);
/// Returns the interval of the input that `output` depends on. It lies within the input, and is
/// never empty.
Interval needed(const Primitive& primitive, const Extents& input, Interval output);
std::string_view primitive_name(const Primitive& primitive);

}  // namespace feedline::audio
