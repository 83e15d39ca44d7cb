#include "sources/coco/segmentation.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "core/fail.h"

namespace feedline::mscoco {
namespace {

constexpr int kGrid = 5;
// A pixel's centre lies between this point of its grid and the next.
constexpr int kCenter = kGrid / 2;
constexpr int kTriangle = 6;  // A triangle's number of coordinates.
constexpr size_t kMaxCrossings = size_t{1} << 24;

struct Point {
  int x = 0;
  int y = 0;
};

// Returns the first pixel whose centre lies past the grid point `at`, from 0 to `extent`.
int pixel_after(int at, int extent) {
  return std::clamp((at - kCenter + kGrid - 1) / kGrid, 0, extent);
}

// Returns a line's minor coordinate after `steps` along its major axis, rounded exactly as in COCO.
int trace(int start, double slope, int steps) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings)
  return static_cast<int>(start + slope * steps + 0.5);
}

// For each column whose centre the edge passes, adds the number of the first pixel below it.
// Only those places are visited, so an edge far outside the image costs nothing.
void add_crossings(Point a, Point b, Size size, std::vector<int64_t>& crossings) {
  const int first = pixel_after(std::min(a.x, b.x), size.width);
  const int last = pixel_after(std::max(a.x, b.x), size.width);
  if (first == last) return;
  const bool steep = std::abs(a.y - b.y) > std::abs(a.x - b.x);
  if (steep ? a.y > b.y : a.x > b.x) std::swap(a, b);
  const double across = b.x - a.x;
  const double down = b.y - a.y;
  const double slope = steep ? across / down : down / across;

  for (int column = first; column < last; ++column) {
    const int left = column * kGrid + kCenter;
    int y = 0;
    if (steep) {
      // Bisects for the last step before the centre.
      y = a.y;
      for (int past = b.y; past - y > 1;) {
        const int middle = std::midpoint(y, past);
        const bool is_before = (trace(a.x, slope, middle - a.y) <= left) == (slope > 0);
        (is_before ? y : past) = middle;
      }
    } else {
      y = std::min(trace(a.y, slope, left - a.x), trace(a.y, slope, left + 1 - a.x));
    }
    crossings.push_back(int64_t{column} * size.height + pixel_after(y, size.height));
  }
}

// Pixels are numbered down the columns.
void fill(int64_t begin, int64_t end, Size size, uint8_t* mask) {
  int64_t row = begin % size.height;
  for (int64_t column = begin / size.height; begin < end; ++column, row = 0) {
    const int64_t count = std::min(end - begin, size.height - row);
    for (int64_t y = row; y < row + count; ++y) mask[y * size.width + column] = 1;
    begin += count;
  }
}

void draw_polygon(std::span<const int32_t> xy, Size size, uint8_t* mask) {
  const size_t corners = xy.size() / 2;
  const auto corner = [&](size_t i) { return Point{xy[2 * i], xy[2 * i + 1]}; };
  std::vector<int64_t> crossings;
  for (size_t i = 0; i < corners; ++i) {
    add_crossings(corner(i), corner((i + 1) % corners), size, crossings);
    if (crossings.size() > kMaxCrossings) {
      fail<DataError>("its polygon crosses the columns more than {} times", kMaxCrossings);
    }
  }
  std::ranges::sort(crossings);
  for (size_t i = 1; i < crossings.size(); i += 2) fill(crossings[i - 1], crossings[i], size, mask);
}

void draw_runs(Size stated, std::span<const int32_t> runs, Size size, uint8_t* mask) {
  if (stated != size) {
    fail<DataError>("its mask is {}x{}, but the image is {}x{}", stated.height, stated.width,
                    size.height, size.width);
  }
  int64_t at = 0;
  for (size_t i = 0; i < runs.size(); at += runs[i++]) {
    if (i % 2 == 1) fill(at, std::min(at + runs[i], size.area()), size, mask);
  }
  if (at != size.area()) {
    fail<DataError>("its mask's runs cover {} pixels, but the image has {}", at, size.area());
  }
}

}  // namespace

int32_t to_grid(double coordinate) {
  if (std::abs(coordinate) > kMaxSide) {
    fail<DataError>("the coordinate {} is over the limit of {}", coordinate, kMaxSide);
  }
  return static_cast<int32_t>(kGrid * coordinate + 0.5);  // NOLINT(bugprone-incorrect-roundings)
}

// Each letter, counted from '0', has five bits of a signed number, the lowest first, and a sixth
// that says more follow. From the fourth run on, the number is added to the last run but one.
void unpack_runs(std::string_view text, std::vector<int32_t>& words) {
  constexpr int kBits = 5;
  constexpr int kMore = 1 << kBits;
  constexpr int kMaxBits = 35;
  const auto require = [](bool holds) {
    if (!holds) throw DataError("the compressed counts are damaged");
  };
  const size_t first = words.size();
  int64_t run = 0;
  int shift = 0;
  for (const char letter : text) {
    const int digit = letter - '0';
    require(digit >= 0 && digit < 2 * kMore && shift < kMaxBits);
    run |= int64_t{digit % kMore} << shift;
    shift += kBits;
    if (digit >= kMore) continue;
    if (digit >= kMore / 2) run -= int64_t{1} << shift;
    if (words.size() - first >= 3) run += words[words.size() - 2];
    require(run >= 0 && run <= INT32_MAX);
    words.push_back(static_cast<int32_t>(run));
    run = shift = 0;
  }
  require(shift == 0);
}

bool has_shape(std::span<const int32_t> segmentation) {
  if (segmentation.empty()) return false;
  if (segmentation[0] == kRuns) return true;
  for (std::span rest = segmentation.subspan(1); !rest.empty(); rest = rest.subspan(1 + rest[0])) {
    if (rest[0] >= kTriangle) return true;
  }
  return false;
}

std::array<float, 4> bounds(std::span<const int32_t> segmentation) {
  if (!has_shape(segmentation)) return {};
  std::array<float, 4> box{INFINITY, INFINITY, -INFINITY, -INFINITY};
  const auto include = [&](auto across, auto down) {
    const auto x = static_cast<float>(across);
    const auto y = static_cast<float>(down);
    box = {std::min(box[0], x), std::min(box[1], y), std::max(box[2], x), std::max(box[3], y)};
  };
  std::span rest = segmentation.subspan(1);
  if (segmentation[0] == kRuns) {
    const int64_t height = rest[0];
    const std::span runs = rest.subspan(2);
    int64_t at = 0;
    for (size_t i = 0; i < runs.size(); at += runs[i++]) {
      if (i % 2 == 0 || runs[i] == 0) continue;
      const int64_t last = at + runs[i] - 1;
      const bool wraps = at / height != last / height;  // It then touches the top and the bottom.
      include(at / height, wraps ? 0 : at % height);
      include(last / height + 1, wraps ? height : last % height + 1);
    }
  } else {
    for (; !rest.empty(); rest = rest.subspan(1 + rest[0])) {
      for (int32_t i = 1; i < rest[0] && rest[0] >= kTriangle; i += 2) {
        include(rest[i] / double{kGrid}, rest[i + 1] / double{kGrid});
      }
    }
  }
  return box[0] < box[2] ? box : std::array<float, 4>{};
}

void draw(std::span<const int32_t> segmentation, Size size, uint8_t* mask) {
  if (segmentation.empty()) return;
  std::span rest = segmentation.subspan(1);
  if (segmentation[0] == kRuns) {
    draw_runs({rest[0], rest[1]}, rest.subspan(2), size, mask);
    return;
  }
  for (; !rest.empty(); rest = rest.subspan(1 + rest[0])) {
    draw_polygon(rest.subspan(1, rest[0]), size, mask);
  }
}

}  // namespace feedline::mscoco
