#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "codecs/image/image.h"
#include "feedline/sample.h"
#include "feedline/value.h"
#include "sources/media.h"

// What all sources agree on about the names of fields and columns.

namespace feedline {

/// The field for something that a dataset calls `name`. Batches have an "index" of their own.
inline std::string field_name(std::string_view name) {
  return std::string(name == "index" ? "source_index" : name);
}

/// The height and width of an image file.
Value stored_size(const std::string& path);

/// Throws DataError unless an image, as stored or else `upright`, has the size `stated` for its
/// annotations. `what` states it, as in "the mask is".
void check_annotated_size(const ImageHeader& image, bool upright, Size stated,
                          std::string_view what);

/// For a source that was not told whether its annotations are upright. Throws DataError if EXIF
/// turns the image and keeps its size, so that `check_annotated_size` cannot tell.
void check_orientation_shows(const ImageHeader& image);

/// The field that `cell_of` needs for `column`. It may not be among `fields`.
std::string_view field_for_column(const Sample& fields, std::string_view column);

/// A column's entry, taken from the sample itself: a field that is one number or text, "size" for
/// its image's height and width, what its audio file's header tells, or "<field>.length". `owner`
/// starts the error for any other.
Value cell_of(const Sample& sample, std::string_view column, std::string_view owner);

/// Refuses a list that has a name twice.
void check_classes(std::string_view owner, std::vector<std::string> classes);

}  // namespace feedline
