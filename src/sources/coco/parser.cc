#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <optional>
#include <unordered_map>

#include "core/fail.h"
#include "core/portable_math.h"
#include "core/text.h"
#include "core/threads/interrupt.h"
#include "sources/coco/annotation_file.h"
#include "sources/coco/segmentation.h"

namespace feedline::mscoco {
namespace {

namespace json = simdjson::ondemand;

static_assert(kPadding >= simdjson::SIMDJSON_PADDING);

// Functions here throw DataError with the cause, to which `Parser::run` adds the location.

void check(simdjson::error_code error, std::string_view expected = "valid JSON") {
  if (error == simdjson::SUCCESS) return;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::INCORRECT_TYPE || error == simdjson::NUMBER_ERROR) {
    fail<DataError>("expected {}", expected);
  }
  fail<DataError>("the JSON is malformed: {}", simdjson::error_message(error));
}

template <typename T>
T take(simdjson::simdjson_result<T> result, std::string_view expected = "valid JSON") {
  if (result.error() != simdjson::SUCCESS) check(result.error(), expected);
  return std::move(result).value_unsafe();
}

json::json_type type_of(json::value value) { return take(value.type()); }
double real(json::value value) { return take(value.get_double(), "a number"); }
std::string_view text(json::value value) { return take(value.get_string(), "a string"); }

// Exporters also write whole numbers as 640.0 and as "640".
int64_t whole(json::value value, int64_t min = INT64_MIN, int64_t max = INT64_MAX) {
  int64_t number = 0;
  if (type_of(value) == json::json_type::string) {
    const std::string_view digits = text(value);
    const std::optional<int64_t> parsed = parse_number<int64_t>(digits);
    if (!parsed) fail<DataError>("expected a whole number, got \"{:.40}\"", digits);
    number = *parsed;
  } else if (value.get_int64().get(number) != simdjson::SUCCESS) {
    const double given = take(value.get_double(), "a whole number");
    if (given != std::trunc(given) || std::abs(given) > 0x1p53) {
      fail<DataError>("expected a whole number, got {}", given);
    }
    number = static_cast<int64_t>(given);
  }
  if (number < min || number > max) {
    fail<DataError>("expected a number from {} to {}, got {}", min, max, number);
  }
  return number;
}

int32_t side(json::value value) { return static_cast<int32_t>(whole(value, 1, kMaxSide)); }

double coordinate(json::value value) {
  const double number = real(value);
  if (std::abs(number) > 0x1p100) fail<DataError>("{} is too large for a coordinate", number);
  return number;
}

template <typename Visit>
void for_items(json::value list, Visit visit) {
  for (const auto item : take(list.get_array(), "a list")) visit(take(item));
}

// A null counts as no entry.
template <typename Visit>
void for_entries(json::object object, Visit visit) {
  for (auto entry : object) {
    json::field field = take(std::move(entry));
    const json::raw_json_string key = field.key();
    // Python writes NaN, which has no type, but does no harm in an entry that is passed over.
    json::json_type type = json::json_type::null;
    const bool is_null =
        field.value().type().get(type) == simdjson::SUCCESS && type == json::json_type::null;
    if (!is_null) visit(key, field.value());
  }
}

template <typename T>
T required(const std::optional<T>& value, std::string_view key) {
  if (!value) fail<DataError>("\"{}\" is missing", key);
  return *value;
}

template <typename T>
Extent added_since(size_t begin, const std::vector<T>& table) {
  return {static_cast<uint32_t>(begin), static_cast<uint32_t>(table.size() - begin)};
}

std::array<float, 4> read_box(json::value value) {
  std::array<double, 4> xywh{};
  size_t count = 0;
  for_items(value, [&](json::value item) { xywh[count++ % xywh.size()] = coordinate(item); });
  if (count != xywh.size() && count != 0)
    fail<DataError>("expected x, y, width and height, got {} numbers", count);
  const auto [x, y, width, height] = xywh;
  return {static_cast<float>(x), static_cast<float>(y), static_cast<float>(x + width),
          static_cast<float>(y + height)};
}

// CVAT writes the box as it was before it was turned about its centre, and the angle beside it.
double read_rotation(json::value attributes) {
  double degrees = 0;
  if (type_of(attributes) != json::json_type::object) return degrees;
  for_entries(take(attributes.get_object()), [&](json::raw_json_string key, json::value value) {
    if (key == "rotation" && type_of(value) == json::json_type::number) degrees = coordinate(value);
  });
  return std::fmod(degrees, 180);
}

std::array<float, 4> around_rotated(const std::array<float, 4>& box, double degrees) {
  const double sine = std::abs(portable::sin_degrees(degrees));
  const double cosine = std::abs(portable::cos_degrees(degrees));
  const auto [left, top, right, bottom] = box;
  const double across = (cosine * (right - left) + sine * (bottom - top)) / 2;
  const double down = (sine * (right - left) + cosine * (bottom - top)) / 2;
  const double x = (double{left} + right) / 2;
  const double y = (double{top} + bottom) / 2;
  return {static_cast<float>(x - across), static_cast<float>(y - down),
          static_cast<float>(x + across), static_cast<float>(y + down)};
}

// Parses in one pass, and skips what is not needed without converting it.
class Parser {
 public:
  Parser(const CocoOptions& options, AnnotationFile& file) : options_(options), file_(file) {}

  void run(std::string_view content) try {
    if (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);
    json::parser parser;
    json::document document =
        take(parser.iterate(simdjson::padded_string_view(content, content.size() + kPadding)));
    const json::object top =
        take(document.get_object(), R"(an object with "images" and "annotations")");
    for_entries(top, [&](json::raw_json_string key, json::value value) {
      if (key == "images")
        read_list("images", value, &Parser::read_image);
      else if (key == "annotations")
        read_list("annotations", value, &Parser::read_object);
      else if (key == "categories")
        read_list("categories", value, &Parser::read_category);
    });
    if (document.current_location().error() == simdjson::SUCCESS) {
      throw DataError("the JSON is malformed: there is more after its end");
    }
  } catch (const DataError& error) {
    fail<ConfigError>("{}{}", place(), error.reason());
  }

 private:
  std::string place() const {
    if (list_.empty()) return "";
    if (number_ < 0) return fmt::format("{}: ", list_);
    return fmt::format("{}[{}]{}{}: ", list_, number_, key_.empty() ? "" : ".", key_);
  }

  // Returns whether `key` is `name`. If so, later errors mention that name.
  bool enter(json::raw_json_string key, std::string_view name) {
    const bool found = key.unsafe_is_equal(name);
    key_ = found ? name : std::string_view();
    return found;
  }

  void read_list(std::string_view name, json::value list, void (Parser::*read)(json::object)) {
    list_ = name;
    number_ = -1;
    for_items(list, [&](json::value item) {
      if (++number_ % 4096 == 0) check_interrupt();
      key_ = {};
      (this->*read)(take(item.get_object(), "an object"));
    });
    list_ = {};
  }

  // "17" and 17 are one id, but "017" is another.
  int64_t read_image_id(json::value value) {
    if (type_of(value) != json::json_type::string) return whole(value, kLastTextId + 1);
    const std::string id(text(value));
    const std::optional<int64_t> number = parse_number<int64_t>(id);
    if (number && *number > kLastTextId && std::to_string(*number) == id) return *number;
    const auto [entry, is_new] = text_ids_.emplace(id, kFirstTextId + std::ssize(text_ids_));
    if (is_new) file_.text_ids.push_back(id);
    return entry->second;
  }

  void read_image(json::object entries) {
    std::optional<int64_t> id;
    std::optional<int> height;
    std::optional<int> width;
    std::optional<std::string> path;
    for_entries(entries, [&](json::raw_json_string key, json::value value) {
      if (enter(key, "id")) {
        file_.has_text_ids |= type_of(value) == json::json_type::string;
        id = read_image_id(value);
      } else if (enter(key, "height"))
        height = side(value);
      else if (enter(key, "width"))
        width = side(value);
      else if (enter(key, "file_name"))
        path = text(value);
    });
    key_ = {};
    std::string name = required(path, "file_name");
    if (name.empty() || name.find('\0') != std::string::npos)
      throw DataError("\"file_name\" is no path");
    std::ranges::replace(name, '\\', '/');
    file_.images.push_back({.id = required(id, "id"),
                            .size = {required(height, "height"), required(width, "width")},
                            .path = static_cast<uint32_t>(file_.paths.size())});
    file_.paths.add("", name);
  }

  void read_category(json::object entries) {
    std::optional<int64_t> id;
    std::optional<std::string> name;
    std::vector<std::string> keypoints;
    for_entries(entries, [&](json::raw_json_string key, json::value value) {
      if (enter(key, "id"))
        id = whole(value);
      else if (enter(key, "name"))
        name = text(value);
      else if (options_.keypoints && enter(key, "keypoints"))
        for_items(value, [&](json::value item) {
          keypoints.emplace_back(type_of(item) == json::json_type::string ? text(item) : "");
        });
    });
    key_ = {};
    file_.keypoint_count = std::max(file_.keypoint_count, std::ssize(keypoints));
    const auto [entry, is_new] =
        file_.categories.emplace(required(id, "id"), required(name, "name"));
    if (!is_new && entry->second != name) {
      fail<DataError>("the id {} already stands for \"{}\"", entry->first, entry->second);
    }
    if (!keypoints.empty()) file_.keypoint_names[entry->first] = std::move(keypoints);
  }

  void read_object(json::object entries) {
    Object object{.number = static_cast<uint32_t>(file_.objects.size())};
    std::optional<int64_t> image_id;
    std::optional<int64_t> category;
    double rotation = 0;
    for_entries(entries, [&](json::raw_json_string key, json::value value) {
      if (enter(key, "image_id"))
        image_id = read_image_id(value);
      else if (enter(key, "category_id"))
        category = whole(value);
      else if (enter(key, "bbox"))
        object.box = read_box(value);
      else if (enter(key, "attributes"))
        rotation = read_rotation(value);
      else if (enter(key, "iscrowd")) {
        const bool is_bool = type_of(value) == json::json_type::boolean;
        object.is_crowd = is_bool ? take(value.get_bool()) : whole(value, 0, 1) == 1;
      } else if (options_.masks && enter(key, "segmentation")) {
        object.segmentation = read_segmentation(value);
      } else if (options_.keypoints && enter(key, "keypoints")) {
        object.keypoints = read_keypoints(value);
      }
    });
    key_ = {};
    object.image_id = required(image_id, "image_id");
    object.category = required(category, "category_id");
    file_.objects.push_back(object);
    if (rotation != 0 || object.box == std::array<float, 4>{})
      derive_box(entries, object, rotation);
  }

  // Computes a box from the segmentation if there is one, and otherwise from the rotated "bbox".
  void derive_box(json::object entries, const Object& object, double rotation) {
    const size_t words = file_.segmentations.size();
    Extent outline = object.segmentation;
    if (!options_.masks) {
      take(entries.reset());
      for_entries(entries, [&](json::raw_json_string key, json::value value) {
        if (enter(key, "segmentation")) outline = read_segmentation(value);
      });
    }
    const std::span<const int32_t> shape = outline.of(file_.segmentations);
    file_.derived_boxes[object.number] =
        has_shape(shape) ? bounds(shape) : around_rotated(object.box, rotation);
    file_.segmentations.resize(words);
  }

  Extent read_keypoints(json::value list) {
    std::vector<float>& table = file_.keypoints;
    const size_t begin = table.size();
    for_items(list,
              [&](json::value item) { table.push_back(static_cast<float>(coordinate(item))); });
    const Extent added = added_since(begin, table);
    if (added.size % 3 != 0) {
      fail<DataError>("expected x, y and visibility for each point, got {} numbers", added.size);
    }
    file_.keypoint_count = std::max<int64_t>(file_.keypoint_count, added.size / 3);
    return added;
  }

  Extent read_segmentation(json::value value) {
    std::vector<int32_t>& words = file_.segmentations;
    const size_t begin = words.size();
    if (type_of(value) == json::json_type::object) {
      read_runs(take(value.get_object()));
      return added_since(begin, words);
    }
    for_items(value, [&](json::value polygon) {
      if (words.size() == begin) words.push_back(kPolygons);
      const size_t count_at = words.size();
      words.push_back(0);
      for_items(polygon, [&](json::value item) { words.push_back(to_grid(real(item))); });
      words[count_at] = static_cast<int32_t>(words.size() - count_at - 1);
    });
    return added_since(begin, words);
  }

  void read_runs(json::object entries) {
    std::vector<int32_t> size;
    std::vector<int32_t> runs;
    for_entries(entries, [&](json::raw_json_string key, json::value value) {
      if (key == "size") {
        for_items(value, [&](json::value item) { size.push_back(side(item)); });
      } else if (key == "counts" && type_of(value) == json::json_type::string) {
        unpack_runs(text(value), runs);
      } else if (key == "counts") {
        for_items(value, [&](json::value item) {
          runs.push_back(static_cast<int32_t>(whole(item, 0, INT32_MAX)));
        });
      }
    });
    if (size.size() != 2 || runs.empty()) {
      throw DataError(R"(expected "counts", and a "size" of height and width)");
    }
    std::vector<int32_t>& words = file_.segmentations;
    words.insert(words.end(), {kRuns, size[0], size[1]});
    words.insert(words.end(), runs.begin(), runs.end());
  }

  const CocoOptions& options_;
  AnnotationFile& file_;
  std::unordered_map<std::string, int64_t> text_ids_;
  std::string_view list_;
  int64_t number_ = -1;
  std::string_view key_;
};

}  // namespace

void parse(std::string_view json, const CocoOptions& options, AnnotationFile& file) {
  Parser(options, file).run(json);
}

}  // namespace feedline::mscoco
