#pragma once

#include <string>
#include <vector>

#include "ops/operator.h"

// Arguments that several geometric operators have in common: how each is declared, read and turned
// into primitives.

namespace feedline {

/// The limit for any size or padding in an argument.
inline constexpr int kMaxArgumentSide = 1 << 15;

Parameter size_parameter();
/// Reads `size`: one number for a square, or height and width.
Size read_size(const Args& args);

/// Returns a rectangle of `size` at a uniformly random position in an image of the size `within`.
Rect draw_position(Size size, Size within, Random& random);

/// The arguments `interpolation` and `antialias`.
class Interpolation {
 public:
  static Parameter filter_parameter();
  static Parameter antialias_parameter();

  explicit Interpolation(const Args& args);

  /// Returns the filter for one sample. It draws a random number only if there are several filters.
  Filter draw(Random& random) const;
  bool draws() const { return filters_.size() > 1; }
  bool may_be(Filter filter) const;

  /// Appends a Resample. A mask always gets nearest neighbour, since its values are labels.
  void resize(LazyField& lazy, Size size, Filter filter) const;

 private:
  std::vector<Filter> filters_;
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

/// The argument `fill`: one for all fields, or a dict by field.
class Fills {
 public:
  static Parameter parameter(Value default_value = 0, std::string_view doc = {});

  explicit Fills(const Args& args, std::string_view name = "fill");

  /// Makes masks ignore even a single-number fill, for an operator whose fill is meant only as a
  /// colour.
  void exclude_masks() { for_masks_ = false; }

  bool is_by_field() const { return by_field_.size() > 0; }
  const Fill& of(const std::string& field) const;
  /// Returns the field's fill. Throws DataError if its number of values, or a value, does not suit
  /// `type`.
  const Fill& of(const std::string& field, const ImageType& type) const;
  /// Likewise, but unless a dict names it, a mask gets 0 instead of a colour, and a stack of masks
  /// always gets 0.
  const Fill& of(const std::string& field, LazyField& lazy) const;

 private:
  std::string what_;
  Fill common_;
  Named<Fill> by_field_;
  bool for_masks_ = true;
};

Parameter padding_mode_parameter(const char* default_value = "constant", bool keyword_only = false);
/// Reads `padding_mode`. Returns kConstant for an operator without that argument.
Border read_border(const Args& args);

/// The arguments `fill` and `padding_mode`.
class Padding {
 public:
  explicit Padding(const Args& args)
      : owner_(args.owner()), border_(read_border(args)), fills_(args) {}

  void exclude_masks() { fills_.exclude_masks(); }
  /// Appends the padding. Negative margins crop.
  void pad(const std::string& field, LazyField& lazy, Margins margins) const;

 private:
  std::string owner_;
  Border border_;
  Fills fills_;
};

}  // namespace feedline
