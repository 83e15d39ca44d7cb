#include "sources/fields.h"

#include "codecs/image/exif.h"
#include "core/element.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"

namespace feedline {
namespace {

constexpr std::string_view kLength = ".length";

Value encoded_size(const Array& file) {
  const Size size = read_image_header(file.bytes()).size;
  return List{size.height, size.width};
}

bool is_single(const Field& field) {
  return field.kind == Kind::kText || (field.array.shape().empty() && !field.ragged);
}

Value single_value(const Field& field) {
  const Array& array = field.array;
  if (field.kind == Kind::kText) return std::string(as_text(array));
  if (array.dtype() == DType::kInt64) return *array.data<int64_t>();
  const double number = load_element(array.data(), array.dtype(), 0);
  return is_float(array.dtype()) || number >= 0x1p63 ? Value(number) : static_cast<int64_t>(number);
}

Value length_of(const Field& field) {
  if (is_string_list(field.kind)) {
    return unpack_strings(field.array).size();
  }
  const Shape& shape = field.array.shape();
  return shape.empty() ? 1 : field.kind == Kind::kAudio ? shape.back() : shape.front();
}

}  // namespace

Value stored_size(const std::string& path) {
  try {
    constexpr int64_t kUsualHeader = 1 << 16;
    return encoded_size(read_file(path, kUsualHeader));
  } catch (const DataError&) {
    return encoded_size(read_file(path));
  }
}

void check_annotated_size(const ImageHeader& image, bool upright, Size stated,
                          std::string_view what) {
  const Size stored = image.size;
  const Size turned = upright_size(stored, image.orientation);
  const Size size = upright ? turned : stored;
  if (size == stated) return;
  if (as_in_file(image).size == stated && !upright) {
    fail<DataError>(
        "its tag turns the image, but {} {}x{}, as it is stored; pass annotated_upright=False",
        what, stated.height, stated.width);
  }
  fail<DataError>(
      "the image is {}x{}, but {} {}x{}{}", size.height, size.width, what, stated.height,
      stated.width,
      turned == stated
          ? R"(, as EXIF turns it; pass annotated_upright=True, and use DecodeImage(exif=True))"
          : "");
}

void check_orientation_shows(const ImageHeader& image) {
  if (image.orientation == 1 || (image.orientation >= 5 && image.size.height != image.size.width))
    return;
  fail<DataError>(
      "EXIF turns the image (orientation {}) but keeps its size, so its annotations may be of "
      "either; pass annotated_upright=True if they were drawn on the upright image, and otherwise "
      "annotated_upright=False",
      image.orientation);
}

std::string_view field_for_column(const Sample& fields, std::string_view column) {
  if (fields.find(column) != nullptr) return column;
  if (column.ends_with(kLength)) return column.substr(0, column.size() - kLength.size());
  if (kAudioFiles.has_column(column)) return "audio";
  if (column != "size") return column;
  const auto is_image = [](const auto& entry) { return entry.second.kind == Kind::kImage; };
  const auto image = std::ranges::find_if(fields, is_image);
  if (fields.find("image") != nullptr || image == fields.end()) return "image";
  return image->first;
}

Value cell_of(const Sample& sample, std::string_view column, std::string_view owner) {
  const std::string_view name = field_for_column(sample, column);
  if (const Field* field = sample.find(name)) {
    if (name == column) {
      if (is_single(*field)) return single_value(*field);
    } else if (kAudioFiles.has_column(column)) {
      if (field->kind == Kind::kBytes) return audio_cell(column, *field);
    } else if (column != "size") {
      return length_of(*field);
    } else if (field->kind == Kind::kBytes) {
      return encoded_size(field->array);
    } else if (field->kind == Kind::kImage) {
      const Shape& shape = field->array.shape();
      const size_t first = field->layout == Layout::kCHW && shape.size() == 3 ? 1 : 0;
      return List{shape.at(first), shape.at(first + 1)};
    }
  }
  std::vector<std::string> columns;
  for (const auto& [key, field] : sample) {
    if (key == "audio" && field.kind == Kind::kBytes) {
      columns.insert(columns.end(), kAudioFiles.columns.begin(), kAudioFiles.columns.end());
    }
    const bool is_image = key == "image" || field.kind == Kind::kImage;
    columns.push_back(is_single(field) ? key : is_image ? "size" : key + std::string(kLength));
  }
  fail<ConfigError>("{}: there is no column \"{}\"; choose from {}", owner, column,
                    first_few(columns, 30));
}

void check_classes(std::string_view owner, std::vector<std::string> classes) {
  std::ranges::sort(classes);
  if (const auto twice = std::ranges::adjacent_find(classes); twice != classes.end()) {
    fail<ConfigError>("{}: classes has \"{}\" twice; list each once", owner, *twice);
  }
}

}  // namespace feedline
