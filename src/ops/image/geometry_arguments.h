#pragma once

#include <string>
#include <vector>

#include "ops/operator.h"

// Arguments that several geometric operators share, each with its declaration and its lowering.

namespace feedline {

/// No size or padding in an argument is larger.
inline constexpr int kMaxArgumentSide = 1 << 15;

Parameter size_parameter();
/// Reads `size`: one number for a square, or height and width.
Size read_size(const Args& args);

/// The arguments `interpolation` and `antialias`.
class Interpolation {
 public:
  static Parameter filter_parameter();
  static Parameter antialias_parameter();

  explicit Interpolation(const Args& args);

  /// A mask is resized by nearest neighbour, since its values are labels.
  void resize(Draft& draft, Size size) const;

 private:
  Filter filter_;
  bool antialias_;
};

struct Margins {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;

  /// Reads `padding`.
  static Margins read(const Args& args);
  Size around(Size size) const { return {size.height + top + bottom, size.width + left + right}; }
};

/// The arguments `fill` and `padding_mode`.
class Padding {
 public:
  static Parameter fill_parameter();
  static Parameter mode_parameter();

  explicit Padding(const Args& args);

  /// Negative margins crop.
  void pad(const std::string& field, Chain& chain, Margins margins) const;

 private:
  std::vector<double> fill_for(const std::string& field, const ImageType& type) const;

  std::string owner_;
  Border border_;
  std::vector<double> fill_;
  Named<std::vector<double>> fill_by_field_;
};

}  // namespace feedline
