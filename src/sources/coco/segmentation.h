#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/geometry.h"

// An object's outline in COCO's forms. Functions here throw DataError with the cause.

namespace feedline::mscoco {

/// A segmentation is kept as words: its form, and then what the form says. None has no words.
enum Form : uint8_t {
  kPolygons,  ///< For each, the number of coordinates, and those, from `to_grid`.
  kRuns,      ///< Height, width, and the lengths of runs of 0 and 1 in turn, down the columns.
};

/// COCO traces polygons on a grid five times as fine as the pixels, so only that much is kept.
int32_t to_grid(double coordinate);

/// Appends the runs that the compressed form `text` holds.
void unpack_runs(std::string_view text, std::vector<int32_t>& words);

/// Whether it has runs, or a polygon of three corners or more.
bool has_shape(std::span<const int32_t> segmentation);

/// The box around it, as xyxy. It is empty if the segmentation is.
std::array<float, 4> bounds(std::span<const int32_t> segmentation);

/// Sets the object's pixels to 1, in the row-major `mask`.
void draw(std::span<const int32_t> segmentation, Size size, uint8_t* mask);

}  // namespace feedline::mscoco
