// The operators that work on boxes alone.

#include "core/fail.h"
#include "core/field_names.h"
#include "ops/detection/objects.h"
#include "ops/detection/points.h"

namespace feedline {
namespace {

class SanitizeBoundingBoxes final : public Operator {
 public:
  explicit SanitizeBoundingBoxes(const Args& args)
      : Operator(args),
        min_size_(args.number("min_size", 0, kMaxSide)),
        min_area_(args.number("min_area", 0, kMaxPixels)),
        keep_crowds_(args.boolean("keep_crowds")) {
    if (args.has("labels_getter")) named_ = args.texts("labels_getter");
    finds_labels_ = std::erase(named_, "default") > 0;
  }

  void apply(LazySample& sample, Context& /*context*/) const override {
    LazySample::Entry& boxes = find_boxes_field(*this, sample);
    const Size canvas = canvas_size(*this, sample);
    const std::vector<Box> all = corners_of(*this, sample, boxes);
    const int64_t count = std::ssize(all);
    const std::vector<bool> crowds = find_crowds(sample, count);
    std::vector<int64_t> kept;
    for (int64_t i = 0; i < count; ++i) {
      if (is_valid(all[i], canvas) && (keep_crowds_ || !crowds[i])) kept.push_back(i);
    }
    for (const std::string& key : named_) field(sample, key);
    bool found_labels = false;
    for (auto& [key, lazy] : sample) {
      if (&lazy != &boxes.second && !follows_boxes(key, lazy, count)) continue;
      keep(key, lazy, kept, count);
      found_labels |= key.find("label") != std::string::npos ||
                      NameWords(key).has({"label", "class", "cls", "category", "categories"});
    }
    if (finds_labels_ && !found_labels) {
      fail<ConfigError>(
          "{}: it finds no labels among {}; name them with labels_getter=, or pass None", name(),
          sample.names());
    }
  }

  bool is_deterministic() const override { return true; }

 private:
  bool is_valid(const Box& box, Size canvas) const {
    return box.width() >= min_size_ && box.height() >= min_size_ && box.area() >= min_area_ &&
           box.left >= 0 && box.top >= 0 && box.right <= static_cast<float>(canvas.width) &&
           box.bottom <= static_cast<float>(canvas.height);
  }

  bool follows_boxes(const std::string& key, LazyField& lazy, int64_t count) const {
    const Field& value = lazy.field;
    if (std::ranges::count(named_, key) > 0) return true;
    if (lazy.is_mask_stack()) return true;
    if (value.kind == Kind::kKeypoints && value.array.shape().size() == 3) return true;
    if (std::ranges::count(kPerBoxFields, key) > 0) return true;
    if (!lazy.is_data() || value.declared || rows_of(lazy) < 0) return false;
    const NameWords words(key);
    if (finds_labels_ && value.kind == Kind::kArray && key.find("label") != std::string::npos &&
        !words.has({"image", "img", "scene", "neg", "exhaustive"}))
      return true;
    if (words.suggests_per_image()) return false;
    // The name alone decides, so that no field is cut because its length matches by chance.
    if (words.suggests_per_object()) return true;
    // A square matrix, or one entry beside one box, matches by chance too often to be an error.
    const bool is_square = value.array.shape() == Shape{count, count};
    if (finds_labels_ && named_.empty() && rows_of(lazy) == count && count > 1 && !is_square) {
      fail<ConfigError>(
          R"({0}: "{1}" has {2} entries, as many as there are boxes; if it has one for each box, pass labels_getter=["default", "{1}"], and otherwise put Declare(plain="{1}") first)",
          name(), key, count);
    }
    return false;
  }

  static void keep(const std::string& key, LazyField& lazy, std::span<const int64_t> kept,
                   int64_t count) {
    if (rows_of(lazy) != count) {
      fail<DataError>(
          R"(SanitizeBoundingBoxes: "{0}" must be an array with an entry for each of the {1} boxes; if it is about the whole image, put Declare(plain="{0}") first)",
          key, count);
    }
    lazy.field.ragged = true;
    if (std::ssize(kept) < count) keep_rows(lazy, kept);
  }

  double min_size_;
  double min_area_;
  bool keep_crowds_;
  std::vector<std::string> named_;
  bool finds_labels_ = false;
};

class ConvertBoundingBoxFormat final : public Operator {
 public:
  explicit ConvertBoundingBoxFormat(const Args& args)
      : Operator(args),
        format_(read_box_format(args, "format")),
        normalize_(args.boolean("normalize")) {
    if (args.has("source_format")) given_ = read_box_format(args, "source_format");
  }

  void apply(LazySample& sample, Context& /*context*/) const override {
    bool found = false;
    for (auto& [key, lazy] : sample) {
      if (lazy.field.kind != Kind::kBoxes) continue;
      if (given_) restate_box_format(*this, key, lazy, *given_);
      copy_points_as_float(*this, key, lazy);
      const bool rescales = lazy.boxes_in_pixels == normalize_;
      const Size canvas = rescales ? canvas_size(*this, sample) : Size{1, 1};
      for (Box& box : boxes_of(lazy.field)) {
        box = rescaled(from_corners(to_corners(box, lazy.box_format), format_), canvas);
      }
      lazy.box_format = format_;
      lazy.boxes_in_pixels = !normalize_;
      lazy.format_was_used = true;
      found = true;
    }
    if (!found)
      fail<ConfigError>("{}: the sample has no boxes; its fields are {}", name(), sample.names());
  }

  bool is_deterministic() const override { return true; }

 private:
  Box rescaled(const Box& box, Size canvas) const {
    auto width = static_cast<float>(canvas.width);
    auto height = static_cast<float>(canvas.height);
    if (format_ == BoxFormat::kYXYX) std::swap(width, height);
    if (normalize_)
      return {box.left / width, box.top / height, box.right / width, box.bottom / height};
    return {box.left * width, box.top * height, box.right * width, box.bottom * height};
  }

  BoxFormat format_;
  bool normalize_;
  std::optional<BoxFormat> given_;
};

const Registration kSanitize({
    .name = "SanitizeBoundingBoxes",
    .doc = R"(Drops boxes that are too small, that reach outside the image, or that "iscrowd" )"
           "marks. Their labels, masks, keypoints and [other per-object "
           "entries](../guides/detection.md#dropping-objects) are dropped with them.",
    .oracle = "torchvision, exactly, with `keep_crowds=True`.",
    .parameters =
        {{"min_size", "float", 1.0, "The shortest side to keep."},
         {"min_area", "float", 1.0, "The smallest area to keep."},
         {"labels_getter", "str | Sequence[str] | None", "default",
          "The names of the labels' field, and of any other fields that have an "
          R"(entry for each box. "default" means all arrays with "label" in their )"
          "names."},
         {"keep_crowds", "bool", false,
          R"(Whether to keep the boxes that "iscrowd" marks, for a loss or a metric that ignores them itself.)",
          true}},
    .create = create<SanitizeBoundingBoxes>,
});

const Registration kConvert({
    .name = "ConvertBoundingBoxFormat",
    .doc = "Converts boxes to another format. Later steps keep that format.",
    .oracle = "torchvision's `box_convert`, to within rounding.",
    .parameters =
        {{"format", "str | Enum", kRequired,
          R"("XYXY" (corners), "XYWH" (top left and size), "CXCYWH" (centre and size) or "YXYX" (corners, as TensorFlow has them).)"},
         {"normalize", "bool", false,
          "Whether to give coordinates as fractions of the image's width and height, instead of "
          "pixels.",
          true},
         {"source_format", "str | Enum | None", Value(),
          "The boxes' current format, for a dataset that gives plain arrays which are not XYXY. It "
          "is an error if the boxes are known to have another format.",
          true}},
    .create = create<ConvertBoundingBoxFormat>,
});

}  // namespace
}  // namespace feedline
