#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/geometry.h"
#include "feedline/array.h"
#include "plan/batch_mixing.h"

// The image primitives: operators are expressed in these, and back ends know nothing else.
// src/backends/reference defines what each one computes.

namespace feedline {

/// What lies outside an image, named as in numpy.pad.
enum class Border : uint8_t { kConstant, kEdge, kReflect, kSymmetric };

inline bool mirrors(Border border) {
  return border == Border::kReflect || border == Border::kSymmetric;
}

enum class Filter : uint8_t { kNearest, kBilinear, kBicubic, kLanczos };

/// A constant colour: one value for all channels, or one for each. Empty means 0.
using Fill = std::vector<double>;

inline double fill_of(const Fill& fill, int channel) {
  return fill.empty() ? 0 : fill[fill.size() == 1 ? 0 : channel];
}

/// Crops, pads and flips: takes `region`, which may reach outside the image, and then flips it.
struct Copy {
  Rect region;
  bool flip_y = false;
  bool flip_x = false;
  Border border = Border::kConstant;
  Fill fill = {};
};

struct Transpose {};

/// Fractions of a pixel to leave out at the ends of an axis.
struct Trim {
  double before = 0;
  double after = 0;
};

/// Resizes: resamples horizontally, rounds to the image's type, and then resamples vertically.
struct Resample {
  Size size;
  Filter filter = Filter::kBilinear;
  bool antialias = true;
  Trim trim_y = {};
  Trim trim_x = {};
};

/// A 3x3 projective map of points (x, y, 1), in row-major order. The first pixel's centre is (0.5,
/// 0.5).
using Matrix = std::array<double, 9>;

/// Returns the inverse of `m` up to a factor, which does not change a projective map.
Matrix adjugate(const Matrix& m);

/// Each output pixel is the input at the point that `to_input` gives. There is no antialiasing.
struct Warp {
  Size size;
  Matrix to_input;
  Filter filter = Filter::kBilinear;  ///< Any filter but Lanczos.
  Border border = Border::kConstant;
  Fill fill = {};
};

/// A symmetric, separable filter with a reflected border, applied vertically (`down`) and then
/// horizontally (`across`). The weights are for distances of 1, 2 and so on, with 15 fractional
/// bits. The centre's weight makes the sum 1.
struct Blur {
  std::vector<int16_t> down;
  std::vector<int16_t> across;
};

/// Dilates or erodes: takes the largest or smallest value in a box around each pixel. The box's
/// centre is at half its size, rounded down.
struct Morphology {
  Size box;
  bool largest = true;
};

/// Replaces each value by its entry in a table. It takes only uint8.
struct Lookup {
  std::vector<uint8_t> table;  ///< 256 entries.
};

/// Equalizes or stretches each channel, by a table made from its histogram. It takes only uint8.
enum class Levels : uint8_t { kEqualize, kStretch };

/// base + (x - base) * factor: brightness, contrast, saturation and sharpness.
struct Blend {
  enum class Base : uint8_t {
    kBlack,
    kMeanGray,  ///< For 1 or 3 channels.
    kGray,      ///< For 3 channels.
    kSmooth,
  };
  static constexpr int kBits = 16;
  static constexpr int kMaxFactor = 100;

  Base base;
  int32_t factor;  ///< Fixed point, with kBits fractional bits.
};

/// Rotates the hue of an RGB image, and keeps its saturation and value.
struct Hue {
  int16_t turn;  ///< From -0.5 to 0.5 of a full turn, with 15 fractional bits.
};

/// Converts RGB to its luma, or keeps gray as it is, and writes that to 1 or 3 channels.
struct Gray {
  int channels = 1;
};

/// Takes these channels, in this order.
struct PickChannels {
  std::vector<int> sources;
};

/// Overwrites a part of the image.
struct Erase {
  Rect region;
  Fill fill = {};
  /// If set, the region gets standard normal noise with this key instead of the fill. It takes only
  /// floats.
  std::optional<uint64_t> noise = std::nullopt;
};

/// Changes the element type.
struct Convert {
  DType dtype = DType::kFloat32;
  /// Whether to scale so that white stays white, as from 255 to 1.0. If not, values are only cast.
  bool keep_white = true;

  bool operator==(const Convert&) const = default;
};

/// (x - mean) / deviation in float32, with one value of each for every channel.
struct Normalize {
  std::vector<float> mean;
  std::vector<float> deviation;

  bool operator==(const Normalize&) const = default;
};

using Primitive = std::variant<Copy, Transpose, Resample, Warp, Blur, Morphology, Lookup, Levels,
                               Blend, Hue, Gray, PickChannels, Erase, Convert, Normalize>;

struct ImageType {
  Size size;
  int channels = 3;
  DType dtype = DType::kUint8;
};

ImageType output_type(const Primitive& primitive, ImageType input);

/// Returns whether the primitive is a Convert or a Normalize, which a pass applies last, through
/// one lookup table for each channel.
bool is_pointwise(const Primitive& primitive);

/// These return the input rectangle that a filter reads to make `output`. It may extend outside the
/// image.
Rect reach(const Blur& blur, Rect output);
Rect reach(const Morphology& morphology, Rect output);
Rect reach(const Blend& blend, Rect output);

std::string_view primitive_name(const Primitive& primitive);

/// Maps `position`, which may lie outside an axis of length `extent`, to the coordinate that
/// `border` takes its value from. Returns -1 where the value is the fill.
constexpr int border_source(int position, int extent, Border border) {
  if (position >= 0 && position < extent) return position;
  if (border == Border::kConstant) return -1;
  if (border == Border::kEdge || extent == 1) return position < 0 ? 0 : extent - 1;
  const int repeated = border == Border::kSymmetric ? 1 : 0;
  const int period = 2 * (extent - 1 + repeated);
  const int phase = (position < 0 ? -position - repeated : position) % period;
  return phase < extent ? phase : period - repeated - phase;
}

/// One axis of a Copy.
struct CopyAxis {
  Span region;
  bool flip;
  Border border;
  int extent;  ///< The length of the input's axis.

  static CopyAxis down(const Copy& copy, Size in) {
    return {copy.region.y, copy.flip_y, copy.border, in.height};
  }
  static CopyAxis across(const Copy& copy, Size in) {
    return {copy.region.x, copy.flip_x, copy.border, in.width};
  }

  /// Returns the input coordinate that output `at` is copied from, or -1 for the fill.
  int source(int at) const {
    return border_source(flip ? region.end - 1 - at : region.begin + at, extent, border);
  }
  /// Returns the input coordinates that `output` covers before the flip. They may lie outside the
  /// image.
  Span covered(Span output) const;
  /// Returns the smallest span of the input that `output` depends on. It is never empty.
  Span needed(Span output) const;
};

/// A set of lambdas, for std::visit.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace feedline
