#include "ops/detection/undeclared_annotations.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/element.h"
#include "core/fail.h"
#include "core/field_names.h"
#include "core/text.h"
#include "ops/detection/objects.h"

namespace feedline {
namespace {

// A smaller array may have an image's size by chance.
constexpr int64_t kSmallestMask = 64;
// The most numbers for one box: four corners, a class and a score.
constexpr int64_t kLongestRow = 10;

/// What an undeclared field appears to hold. kData is anything that is no annotation.
enum class Guess : uint8_t { kData, kBoxes, kKeypoints, kMask, kMaskFile, kText };

// Returns whether the field's bytes are unavailable, because a decoder has taken them or a long
// audio file has not been read.
bool lacks_bytes(const LazyField& lazy) {
  return !lazy.has_numbers() && (lazy.chain() || lazy.field.unread);
}

bool has_value_above(const Array& array, double limit) {
  for (int64_t i = 0; array.data() != nullptr && i < array.size(); ++i) {
    if (load_element(array.data(), array.dtype(), i) > limit) return true;
  }
  return false;
}

// Under a name such as "label", one-hot rows are as likely as coordinates.
Guess guess_from_target(const Array& array) {
  const Shape& shape = array.shape();
  const int64_t row = shape.back();
  if (shape.size() == 2 && row >= 4 && row <= 6) {  // YOLO adds a class and an image's number.
    for (int64_t i = 0; array.data() != nullptr && i < array.size(); ++i) {
      const double value = load_element(array.data(), array.dtype(), i);
      if (value != 0 && value != 1) return Guess::kBoxes;
    }
  }
  const bool has_points = shape.size() <= 3 && (row == 2 || row == 3);
  return has_points && has_value_above(array, 1) ? Guess::kKeypoints : Guess::kData;
}

// Returns whether a mask of this shape could cover an image, unlike an attention mask of shape (1,
// 77).
bool could_cover_image(Shape shape) {
  constexpr int64_t kMostElongation = 8;
  std::ranges::sort(shape, std::greater());
  return shape.size() >= 2 && shape[0] <= kMostElongation * shape[1];
}

Guess guess_from_array(const NameWords& words, const Array& array) {
  const Shape& shape = array.shape();
  if (words.suggests_coordinate()) {
    return words.suggests_keypoints() || words.has({"joint"}) ? Guess::kKeypoints : Guess::kBoxes;
  }
  if (shape.empty()) return Guess::kData;
  // "box_label" is no box, but "boxes_with_label" of the shape (N, 5) is.
  const bool is_attribute = words.suggests_attribute();
  const bool has_rows = shape.size() >= 2;
  const int64_t row = shape.back();
  if (words.suggests_boxes()) {
    const bool fits =
        has_rows ? row == 4 || row == 5 || (!is_attribute && row >= 2 && row <= kLongestRow)
                 : !is_attribute && !words.ends_in({"mask"}) && (row % 4 == 0 || row == 5);
    if (fits) return Guess::kBoxes;
  }
  const bool names_other_values = words.ends_in({"feature", "embedding", "size"}) ||
                                  (words.ends_in({"id"}) && !words.has({"label"}));
  if (words.suggests_mask() && could_cover_image(shape) && !names_other_values) return Guess::kMask;
  if (!is_attribute && array.size() != 1 &&
      (words.suggests_keypoints() || words.ends_in({"segmentation"})) && !words.ends_in({"mask"}))
    return Guess::kKeypoints;
  if (!has_rows) return Guess::kData;
  // A robot's joint angles and a point cloud have these names too.
  if (words.has({"joint", "pose", "skeleton"}) && (row == 2 || row == 3) && !is_attribute &&
      !words.has({"camera"}))
    return Guess::kKeypoints;
  if (row == 2 && words.has({"point", "pt", "coord", "coordinate", "corner", "vertices", "center",
                             "centre", "quad"}))
    return Guess::kKeypoints;
  return words.suggests_target() ? guess_from_target(array) : Guess::kData;
}

// Returns whether the field is one of four that together hold a box, as a table's columns do. Each
// name alone says too little.
bool is_column_of_box(const LazySample& sample, const std::string& name) {
  constexpr std::array<std::array<std::string_view, 4>, 8> kColumns{
      {{"x1", "y1", "x2", "y2"},
       {"x_1", "y_1", "x_2", "y_2"},
       {"x0", "y0", "x1", "y1"},
       {"x", "y", "w", "h"},
       {"cx", "cy", "w", "h"},
       {"x", "y", "width", "height"},
       {"left", "top", "right", "bottom"},
       {"left", "top", "width", "height"}}};
  if (sample.size() < kColumns[0].size()) return false;
  const std::string lower = lower_case(name);
  return std::ranges::any_of(kColumns, [&](const auto& columns) {
    // Only the first two columns count, since "width" and "height" may be the image's own.
    const auto own = std::find_if(columns.begin(), columns.begin() + 2,
                                  [&](std::string_view column) { return lower.ends_with(column); });
    if (own == columns.begin() + 2) return false;
    const std::string prefix = lower.substr(0, lower.size() - own->size());
    return std::ranges::all_of(columns, [&](std::string_view column) {
      return std::ranges::any_of(sample, [&](const auto& entry) {
        return lower_case(entry.first) == prefix + std::string(column);
      });
    });
  });
}

// Returns whether the text looks like a box or a run-length code in a table's cell: "[10, 20, 30,
// 40]" or "3 5 9 2".
bool is_list_of_numbers(std::string_view text) {
  constexpr size_t kShortest = 7;
  return text.size() >= kShortest &&
         std::string_view("[({0123456789").find(text[0]) != std::string_view::npos &&
         text.find_first_of(", ") != std::string_view::npos;
}

// Returns whether the text is JSON or XML with boxes or keypoints, like a file beside an image in a
// tar shard.
bool lists_points(std::string_view text) {
  if (text.empty() || std::string_view("[{<").find(text[0]) == std::string_view::npos) return false;
  constexpr std::array<std::string_view, 5> kKeys{R"("bbox":)", R"("bboxes":)", R"("boxes":)",
                                                  R"("keypoints":)", "<bndbox>"};
  return std::ranges::any_of(
      kKeys, [&](std::string_view key) { return text.find(key) != std::string_view::npos; });
}

Guess guess_from_strings(const std::string& name, const LazyField& lazy) {
  const Field& field = lazy.field;
  if (field.kind == Kind::kText && !is_list_of_numbers(as_text(field.array))) return Guess::kData;
  const NameWords words(name);
  const bool has_image_name = words.ends_in({"png", "jpg", "jpeg", "tif", "tiff", "bmp", "gif"});
  if (field.kind == Kind::kBytes && words.suggests_classes() &&
      (name == "mask" || has_image_name || image_file_header(lazy)))
    return Guess::kMaskFile;
  if (words.suggests_attribute() || field.kind == Kind::kTextList) return Guess::kData;
  if (field.kind != Kind::kText && words.suggests_mask()) return Guess::kMaskFile;
  return words.suggests_boxes() || words.suggests_keypoints() || words.suggests_mask()
             ? Guess::kText
             : Guess::kData;
}

Guess guess_contents(const LazySample& sample, const std::string& name, const LazyField& lazy) {
  const Field& field = lazy.field;
  if (!lazy.is_data() || field.declared || lacks_bytes(lazy)) return Guess::kData;
  if (name == "label" && field.array.shape().empty()) return Guess::kData;  // The usual case.
  const auto has_points = [](const auto& entry) { return entry.second.has_points(); };
  // If the sample has boxes or keypoints, such a file has been parsed already.
  if ((field.kind == Kind::kText || field.kind == Kind::kBytes) &&
      lists_points(as_text(field.array)) && std::ranges::none_of(sample, has_points))
    return Guess::kText;
  if (field.kind != Kind::kArray && !is_empty_list(field)) return guess_from_strings(name, lazy);
  if (is_column_of_box(sample, name)) return Guess::kBoxes;
  return guess_from_array(NameWords(name), field.array);
}

bool has_size(const LazyField& lazy, Size size) {
  if (size.area() < kSmallestMask || lazy.field.declared) return false;
  if (lazy.field.kind == Kind::kArray) {
    const std::array<int64_t, 2> sides{size.height, size.width};
    return !std::ranges::search(lazy.field.array.shape(), sides).empty();
  }
  const std::optional<ImageHeader> header = image_file_header(lazy);
  return header && header->size == size;
}

std::string remedy_for(Guess guess, const std::string& name, const LazyField& lazy) {
  if (guess == Guess::kMaskFile) {
    return name == "mask" ? "put DecodeMask() first"
                          : fmt::format(R"(put DecodeMask(field="{}") first)", name);
  }
  if (guess == Guess::kText) return "parse it in a Map, and put Declare after that";
  if (guess == Guess::kMask) return fmt::format(R"(put Declare(mask="{}") first)", name);
  const bool boxes = guess == Guess::kBoxes;
  if (lazy.field.array.shape().empty() || NameWords(name).suggests_coordinate()) {
    return boxes
               ? R"(put Declare(boxes={"boxes": [the four fields]}, format=..., normalized=...) first)"
               : R"(put Declare(keypoints={"keypoints": [the fields of x and y]}, normalized=...) first)";
  }
  return fmt::format(R"(put Declare({}="{}"{}, normalized=...) first)",
                     boxes ? "boxes" : "keypoints", name, boxes ? ", format=..." : "");
}

[[noreturn]] void refuse_undeclared(const Operator& step, const LazySample& sample,
                                    const LazySample::Entry& first, Guess guess) {
  std::vector<std::string_view> names;
  for (const auto& [name, lazy] : sample) {
    if (guess_contents(sample, name, lazy) != Guess::kData) names.emplace_back(name);
  }
  constexpr std::array kDescriptions{"", "boxes", "keypoints", "a mask", "a mask", "an annotation"};
  fail<ConfigError>(
      R"({}: "{}" looks like {}, but would not move with the image; {}. To leave such fields as they are, put Declare(plain=["{}"]) first, or Drop them)",
      step.name(), first.first, kDescriptions[static_cast<size_t>(guess)],
      remedy_for(guess, first.first, first.second), fmt::join(names, "\", \""));
}

}  // namespace

bool is_annotation(const LazySample& sample, const std::string& name, const LazyField& lazy) {
  return lazy.has_points() || lazy.field.kind == Kind::kMask ||
         guess_contents(sample, name, lazy) != Guess::kData;
}

std::optional<ImageHeader> image_file_header(const LazyField& lazy) {
  if (lazy.field.kind != Kind::kBytes || lacks_bytes(lazy)) return std::nullopt;
  const Bytes bytes = lazy.field.array.bytes();
  // Asking first spares an exception for each field of other bytes.
  if (find_image_codec(bytes) == nullptr) return std::nullopt;
  try {
    return read_image_header(bytes);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

void check_unmoved_fields(const Operator& step, LazySample& sample, Size size) {
  for (auto& entry : sample) {
    auto& [name, lazy] = entry;
    if (!lazy.is_data() || lazy.chain()) continue;
    if (lazy.derived_from_boxes) {
      fail<ConfigError>(
          "{}: \"{}\" would not move with the image; put MatchAnchors after this step", step.name(),
          name);
    }
    const bool is_file = lazy.field.kind == Kind::kBytes;
    const Guess guess = guess_contents(sample, name, lazy);
    if (has_size(lazy, size) && (!is_file || guess == Guess::kData)) {
      fail<ConfigError>(
          R"({0}: "{1}" has the image's size, but would not move with it; put {2} first. To leave it as it is, put Declare(plain="{1}") first)",
          step.name(), name,
          is_file ? fmt::format(R"(DecodeMask(field="{0}") or DecodeImage(field="{0}"))", name)
                  : fmt::format(R"(Declare(mask="{0}") or Declare(image="{0}"))", name));
    }
    if (guess != Guess::kData) refuse_undeclared(step, sample, entry, guess);
    lazy.missed_geometric_step = !lazy.field.declared;
  }
}

void refuse_late_annotation(const Operator& step, const std::string& name, const LazyField& lazy) {
  if (!lazy.missed_geometric_step) return;
  fail<ConfigError>(
      "{}: the image has moved without \"{}\"; put this step before those that move or turn the "
      "image",
      step.name(), name);
}

void refuse_undeclared_points(const Operator& step, const std::string& name,
                              const LazyField& lazy) {
  const NameWords words(name);
  const Guess guess = guess_from_array(words, lazy.field.array);
  // Heat maps of keypoints and pictures of colour labels are images.
  if ((guess != Guess::kBoxes && guess != Guess::kKeypoints) || words.suggests_target() ||
      lazy.field.array.shape().back() > kLongestRow)
    return;
  fail<ConfigError>(R"({}: field names "{}", which is no image; {})", step.name(), name,
                    remedy_for(guess, name, lazy));
}

void refuse_possible_mask(const Operator& step, const std::string& name) {
  fail<ConfigError>(
      R"({0}: "{1}" may be a mask or a second image, which move differently; put Declare(mask="{1}") or Declare(image="{1}") before this step)",
      step.name(), name);
}

}  // namespace feedline
