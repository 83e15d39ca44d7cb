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

// All that back ends know. src/backends/reference defines what each one computes.

namespace feedline {

/// What lies outside an image, named as in numpy.pad.
enum class Border : uint8_t { kConstant, kEdge, kReflect, kSymmetric };

inline bool mirrors(Border border) {
  return border == Border::kReflect || border == Border::kSymmetric;
}

enum class Filter : uint8_t { kNearest, kBilinear, kBicubic, kLanczos };

/// No value for 0, one for all channels, or one for each.
using Fill = std::vector<double>;

inline double fill_of(const Fill& fill, int channel) {
  return fill.empty() ? 0 : fill[fill.size() == 1 ? 0 : channel];
}

/// Takes `region`, which may reach outside the image, and then flips it: crop, pad and flip.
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

/// Resamples across, rounds to the image's type, and resamples down.
struct Resample {
  Size size;
  Filter filter = Filter::kBilinear;
  bool antialias = true;
  Trim trim_y = {};
  Trim trim_x = {};
};

/// Row by row, a projective map of points (x, y, 1). The first pixel's centre is (0.5, 0.5).
using Matrix = std::array<double, 9>;

/// The inverse, up to a factor, which makes no difference to the map.
Matrix adjugate(const Matrix& m);

/// Each output pixel is the input at the point that `to_input` gives. There is no antialiasing.
struct Warp {
  Size size;
  Matrix to_input;
  Filter filter = Filter::kBilinear;  ///< Not Lanczos.
  Border border = Border::kConstant;
  Fill fill = {};
};

/// A symmetric, separable filter over a reflected border: down, then across. The weights are those
/// at a distance of 1, 2 and so on, with 15 bits of fraction. The centre has the rest.
struct Blur {
  std::vector<int16_t> down;
  std::vector<int16_t> across;
};

/// The largest or the smallest value within a box, whose centre is at half its size.
struct Morphology {
  Size box;
  bool largest = true;
};

/// Replaces each byte. For uint8 alone.
struct Lookup {
  std::vector<uint8_t> table;  ///< 256 entries.
};

/// A lookup in a table that is made from each channel's histogram. For uint8 alone.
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
  int32_t factor;  ///< With kBits of fraction.
};

/// Turns the hue of RGB, and keeps its saturation and value.
struct Hue {
  int16_t turn;  ///< Up to half a turn either way, with 15 bits of fraction.
};

/// The luma of RGB, or gray as it is, in 1 or 3 channels.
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
  /// If set, the key of standard normal noise, which takes the place of the fill. For floats alone.
  std::optional<uint64_t> noise = std::nullopt;
};

/// Changes the type.
struct Convert {
  DType dtype = DType::kFloat32;
  bool keep_white = true;  ///< Otherwise it keeps the numbers.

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

/// Whether it is one of the last steps of a pass, which make one table for each channel.
bool is_pointwise(const Primitive& primitive);

/// What a filter reads to make `output`, inside the image or not.
Rect reach(const Blur& blur, Rect output);
Rect reach(const Morphology& morphology, Rect output);
Rect reach(const Blend& blend, Rect output);

std::string_view primitive_name(const Primitive& primitive);

/// The coordinate within `extent` that `position` stands for, or -1 for the fill.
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
  int extent;  ///< Of the input.

  static CopyAxis down(const Copy& copy, Size in) {
    return {copy.region.y, copy.flip_y, copy.border, in.height};
  }
  static CopyAxis across(const Copy& copy, Size in) {
    return {copy.region.x, copy.flip_x, copy.border, in.width};
  }

  /// The input coordinate that output `at` takes, or -1 for the fill.
  int source(int at) const {
    return border_source(flip ? region.end - 1 - at : region.begin + at, extent, border);
  }
  /// The coordinates, inside the image or not, that `output` covers before it is flipped.
  Span covered(Span output) const;
  /// The smallest span of the input that gives `output`. Never empty.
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
