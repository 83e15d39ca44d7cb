#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/geometry.h"

// An object's outline in COCO's forms. Functions here throw DataError with the cause.

namespace feedline::mscoco {

/// A segmentation is stored as 32-bit words: its form, followed by that form's data. A missing
/// segmentation has no words.
enum Form : uint8_t {
  kPolygons,  ///< For each polygon, its number of coordinates, and then their `to_grid`.
  kRuns,      ///< Height, width, and the lengths of runs of 0 and 1 in turn, down the columns.
};

/// Converts a coordinate to the grid on which COCO traces polygons, which is five times as fine as
/// the pixels.
int32_t to_grid(double coordinate);

/// Appends the runs that the compressed form `text` holds.
void unpack_runs(std::string_view text, std::vector<int32_t>& words);

/// Returns whether a segmentation has runs, or a polygon of three corners or more.
bool has_shape(std::span<const int32_t> segmentation);

/// Returns a segmentation's bounding box as xyxy. The box is empty if the segmentation is.
std::array<float, 4> bounds(std::span<const int32_t> segmentation);

/// Sets the object's pixels to 1, in the row-major `mask`.
void draw(std::span<const int32_t> segmentation, Size size, uint8_t* mask);

}  // namespace feedline::mscoco
