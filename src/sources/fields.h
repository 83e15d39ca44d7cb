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

/// The field that holds the name which the members of a tar sample have in common.
inline constexpr std::string_view kKeyField = "__key__";

/// Returns the field's name for what a dataset calls `name`. "index" is renamed, since batches have
/// a field of that name.
inline std::string field_name(std::string_view name) {
  return std::string(name == "index" ? "source_index" : name);
}

/// Returns the height and width in an image file's header.
Value stored_size(const std::string& path);

/// Throws DataError unless an image has the size `stated` by its annotations. `upright` says to
/// compare the size after EXIF orientation. `what` introduces the stated size in the message, as in
/// "the mask is".
void check_annotated_size(const ImageHeader& image, bool upright, Size stated,
                          std::string_view what);

/// Throws DataError if EXIF orients the image but keeps its size, so that `check_annotated_size`
/// cannot tell which is meant. It is for a source that was not told whether its annotations are
/// upright.
void check_orientation_shows(const ImageHeader& image);

/// Returns the name of the field that `cell_of` needs for `column`. `fields` may lack that field.
std::string_view field_for_column(const Sample& fields, std::string_view column);

/// Computes a column's cell from the sample itself. The column is a field that holds one number or
/// text, "size" for the image's height and width, a value from the audio file's header, or
/// "<field>.length". Any other throws a ConfigError that starts with `owner`.
Value cell_of(const Sample& sample, std::string_view column, std::string_view owner);

/// Throws ConfigError if a class is listed twice.
void check_classes(std::string_view owner, std::vector<std::string> classes);

}  // namespace feedline
