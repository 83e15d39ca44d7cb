#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/geometry.h"
#include "feedline/array.h"

// All that back ends know. src/backends/reference defines what each one computes.

namespace feedline {

/// What lies outside an image, named as in numpy.pad.
enum class Border : uint8_t { kConstant, kEdge, kReflect, kSymmetric };

enum class Filter : uint8_t { kNearest, kBilinear, kBicubic, kLanczos };

/// Takes `region`, which may reach outside the image, and then flips it: crop, pad and flip.
struct Copy {
  Rect region;
  bool flip_y = false;
  bool flip_x = false;
  Border border = Border::kConstant;
  std::vector<double> fill = {};  ///< None for 0, one for all channels, or one for each.

  double fill_of(int channel) const {
    return fill.empty() ? 0 : fill[fill.size() == 1 ? 0 : channel];
  }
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

/// Changes the type so that white stays white.
struct Convert {
  DType dtype = DType::kFloat32;

  bool operator==(const Convert&) const = default;
};

/// (x - mean) / deviation in float32, with one value of each for every channel.
struct Normalize {
  std::vector<float> mean;
  std::vector<float> deviation;

  bool operator==(const Normalize&) const = default;
};

using Primitive = std::variant<Copy, Transpose, Resample, Convert, Normalize>;

struct ImageType {
  Size size;
  int channels = 3;
  DType dtype = DType::kUint8;
};

ImageType output_type(const Primitive& primitive, ImageType input);

/// Whether each output value follows from the same input value and its channel alone.
bool is_pointwise(const Primitive& primitive);

std::string_view primitive_name(const Primitive& primitive);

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
  int source(int at) const;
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
