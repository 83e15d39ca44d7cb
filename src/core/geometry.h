#pragma once

#include <algorithm>
#include <cstdint>

namespace feedline {

/// The longest side that an image may have. Sums of a few coordinates then fit an int.
inline constexpr int kMaxSide = 1 << 24;
/// The most pixels that an image in memory may have.
inline constexpr int64_t kMaxPixels = int64_t{1} << 30;

struct Size {
  int height = 0;
  int width = 0;

  int64_t area() const { return int64_t{height} * width; }
  bool operator==(const Size&) const = default;
};

/// The coordinates from `begin` up to, but not including, `end`.
struct Span {
  int begin = 0;
  int end = 0;

  int length() const { return end - begin; }
  bool contains(int at) const { return begin <= at && at < end; }
  bool within(int extent) const { return 0 <= begin && end <= extent; }
  Span widened(int before, int after) const { return {begin - before, end + after}; }
  /// Returns the intersection. Its length is 0 or less if the spans are disjoint.
  Span overlap(Span other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  bool operator==(const Span&) const = default;
};

struct Rect {
  Span y;
  Span x;

  static Rect of(Size size) { return {{0, size.height}, {0, size.width}}; }
  static Rect at(int top, int left, Size size) {
    return {{top, top + size.height}, {left, left + size.width}};
  }
  Size size() const { return {y.length(), x.length()}; }
  bool within(Size size) const { return y.within(size.height) && x.within(size.width); }
  Rect overlap(Rect other) const { return {y.overlap(other.y), x.overlap(other.x)}; }
  bool operator==(const Rect&) const = default;
};

template <typename T>
constexpr T divide_up(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace feedline
