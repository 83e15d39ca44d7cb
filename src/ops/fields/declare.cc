#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/element.h"
#include "core/fail.h"
#include "ops/detection/objects.h"
#include "ops/detection/points.h"
#include "ops/detection/undeclared_annotations.h"

namespace feedline {
namespace {

/// A field of boxes or keypoints. If there are `columns`, it is made of those fields.
struct PointField {
  Kind kind;
  std::string name;
  std::vector<std::string> columns;
};

std::vector<std::string> read_declared_names(const Args& args, std::string_view key) {
  return args.has(key) ? args.texts(key) : std::vector<std::string>();
}

Array reshaped(const Array& array, Shape shape) {
  return {array.dtype(), std::move(shape), array.memory()};
}

class Declare final : public Operator {
 public:
  explicit Declare(const Args& args)
      : Operator(args),
        normalized_(args.boolean("normalized")),
        masks_(read_declared_names(args, "mask")),
        stacks_(read_declared_names(args, "masks")),
        images_(read_declared_names(args, "image")),
        plain_(read_declared_names(args, "plain")) {
    read_points(args, "boxes", Kind::kBoxes);
    read_points(args, "keypoints", Kind::kKeypoints);
    if (args.has("boxes") != args.has("format")) {
      args.reject("format",
                  R"("XYXY", "XYWH", "CXCYWH" or "YXYX" with boxes=, and otherwise None)");
    }
    if (args.has("format")) format_ = read_box_format(args, "format");
    if (args.has("keypoint_format")) {
      keypoint_numbers_ = args.choice<int>("keypoint_format", {{"XY", 2}, {"XYV", 3}});
    }
    if (normalized_ && points_.empty())
      args.reject("normalized", "False without boxes or keypoints");
    if (args.has("annotated_upright")) upright_ = args.boolean("annotated_upright");
    check_names();
  }

  void apply(LazySample& sample, Context& context) const override {
    for (const PointField& points : points_) {
      if (!points.columns.empty()) join_columns(sample, points);
      declare_points(points, find(sample, points.name));
    }
    for (const std::string& key : masks_) declare_pixels(key, find(sample, key), Kind::kMask);
    for (const std::string& key : images_) declare_pixels(key, find(sample, key), Kind::kImage);
    for (const std::string& key : stacks_) declare_stack(key, find(sample, key));
    for (const std::string& key : plain_) {
      // Only the dry run insists on the field, since a source without a fixed set of fields may
      // omit it from some samples.
      if (context.assumed_headers != nullptr || sample.find(key) != nullptr) {
        declare_plain(key, find(sample, key));
      }
    }
    if (upright_) declare_orientation(sample, *upright_);
    if (!arguments().has("boxes")) return;
    list_box_fields(sample);
    for (auto& [key, lazy] : sample) {
      lazy.field.ragged |= lazy.field.kind == Kind::kArray && is_per_object(key, lazy) &&
                           !lazy.field.array.shape().empty();
    }
  }

  bool is_deterministic() const override { return true; }

 private:
  void read_points(const Args& args, std::string_view key, Kind kind) {
    if (!args[key].is_dict()) {
      for (std::string& name : read_declared_names(args, key)) {
        points_.push_back({kind, std::move(name), {}});
      }
      return;
    }
    const Args joined(fmt::format("Declare {}", key), args[key]);
    for (const auto& [name, value] : args[key].as_dict()) {
      std::vector<std::string> columns = joined.texts(name);
      if (kind == Kind::kBoxes ? columns.size() != 4 : columns.size() != 2 && columns.size() != 3) {
        joined.reject(name, kind == Kind::kBoxes ? "four fields, in the order of the format"
                                                 : "the fields of x, y and perhaps visibility");
      }
      points_.push_back({kind, name, std::move(columns)});
    }
  }

  void check_names() const {
    std::set<std::string_view> seen;
    const auto add = [&](const std::string& key) {
      if (!seen.insert(key).second) fail<ConfigError>("Declare: \"{}\" is named twice", key);
    };
    for (const PointField& points : points_) {
      add(points.name);
      std::ranges::for_each(points.columns, add);
    }
    for (const auto* names : {&masks_, &stacks_, &images_, &plain_}) {
      std::ranges::for_each(*names, add);
    }
    if (seen.empty() && !upright_) {
      throw ConfigError(R"(Declare: name a field, as in Declare(boxes="bbox", format="XYWH"))");
    }
  }

  static LazyField& find(LazySample& sample, const std::string& key) {
    if (LazyField* lazy = sample.find(key)) return *lazy;
    fail<ConfigError>("Declare: there is no field \"{}\"; the fields are {}", key, sample.names());
  }

  // Returns the field's array. Throws ConfigError unless it is a plain array or is of `kind`
  // already.
  const Array& numbers_of(const std::string& key, LazyField& lazy, Kind kind) const {
    refuse_late_annotation(*this, key, lazy);
    if (is_empty_list(lazy.field)) lazy.field = {Kind::kArray, Array(DType::kFloat32, {0})};
    if (lazy.field.kind != Kind::kArray && lazy.field.kind != kind) {
      fail<ConfigError>("Declare: \"{}\" must be an array of numbers; {}", key,
                        lazy.has_numbers() ? "it is of another kind already"
                                           : "decode it first, or parse it in a Map");
    }
    return lazy.field.array;
  }

  void join_columns(LazySample& sample, const PointField& points) const {
    if (sample.find(points.name) != nullptr) {
      fail<ConfigError>("Declare: there is a field \"{}\" already; choose another name",
                        points.name);
    }
    const int64_t width = std::ssize(points.columns);
    const int64_t count = find(sample, points.columns[0]).field.array.size();
    const Array joined(DType::kFloat32, {count, width});
    for (int64_t column = 0; column < width; ++column) {
      const std::string& key = points.columns[column];
      const Array& values = numbers_of(key, find(sample, key), Kind::kArray);
      if (values.size() != count) {
        fail<DataError>(R"(Declare: "{}" has {} numbers, but "{}" has {})", key, values.size(),
                        points.columns[0], count);
      }
      for (int64_t i = 0; i < count; ++i) {
        // In a dry run, an array may have no memory.
        const double value = values.data() ? load_element(values.data(), values.dtype(), i) : 0;
        joined.data<float>()[i * width + column] = static_cast<float>(value);
      }
      sample.erase(key);
    }
    sample.set(points.name, {{Kind::kArray, joined}});
  }

  void declare_points(const PointField& points, LazyField& lazy) const {
    const Array& array = numbers_of(points.name, lazy, points.kind);
    Field& field = lazy.field;
    if (field.kind == Kind::kArray) field.declared = false;
    if ((field.declared || lazy.format_was_used) && lazy.boxes_in_pixels == normalized_) {
      fail<ConfigError>("Declare: \"{}\" is known to be {} here; change normalized=", points.name,
                        normalized_ ? "in pixels" : "normalized");
    }
    if (points.kind == Kind::kBoxes) {
      restate_box_format(*this, points.name, lazy, format_);
      if (array.shape().size() == 1 && array.size() % 4 == 0) {
        field.array = reshaped(array, {array.size() / 4, 4});
      }
    } else {
      field.array = reshaped(array, keypoint_shape(points.name, array.shape()));
    }
    field.kind = points.kind;
    field.declared = true;
    lazy.boxes_in_pixels = !normalized_;
    lazy.fixed_size = false;
    copy_points_as_float(*this, points.name, lazy);
  }

  Shape keypoint_shape(const std::string& key, Shape shape) const {
    if (shape.empty()) return shape;
    const int64_t last = shape.back();
    if (keypoint_numbers_ == 0) {
      if (shape == Shape{0} || (shape.size() > 1 && (last == 2 || last == 3))) return shape;
      fail<ConfigError>(
          R"(Declare: "{}" has the shape ({}), so it needs keypoint_format="XY" or "XYV")", key,
          fmt::join(shape, ", "));
    }
    if (last % keypoint_numbers_ != 0) {
      fail<DataError>("Declare: \"{}\" has rows of {} numbers, but a keypoint has {}", key, last,
                      keypoint_numbers_);
    }
    if (last == keypoint_numbers_ && shape.size() > 1) return shape;
    shape.back() = last / keypoint_numbers_;
    shape.push_back(keypoint_numbers_);
    return shape;
  }

  void declare_pixels(const std::string& key, LazyField& lazy, Kind kind) const {
    refuse_late_annotation(*this, key, lazy);
    if (lazy.field.kind == Kind::kBytes) {
      fail<ConfigError>(R"(Declare: "{0}" is a file; {1}(field="{0}") makes it {2})", key,
                        kind == Kind::kMask ? "DecodeMask" : "DecodeImage",
                        kind == Kind::kMask ? "a mask" : "an image");
    }
    if (!lazy.has_pixels()) {
      const Shape& shape = numbers_of(key, lazy, kind).shape();
      if (shape.size() != 2 && shape.size() != 3) {
        fail<DataError>("Declare: \"{}\" must have two or three axes, got the shape ({})", key,
                        fmt::join(shape, ", "));
      }
    }
    lazy.field.kind = kind;
    lazy.field.ragged = false;
    lazy.field.declared = true;
    lazy.may_be_mask = false;
  }

  void declare_stack(const std::string& key, LazyField& lazy) const {
    if (lazy.is_mask_stack() || is_empty_list(lazy.field)) return;
    const Array array = numbers_of(key, lazy, Kind::kArray);
    if (array.shape().size() != 3) {
      fail<DataError>("Declare: \"{}\" must have the shape (N, H, W), got ({})", key,
                      fmt::join(array.shape(), ", "));
    }
    lazy.field = {.kind = Kind::kMask,
                  .array = array,
                  .layout = Layout::kCHW,
                  .ragged = true,
                  .declared = true};
  }

  static void declare_plain(const std::string& key, LazyField& lazy) {
    if (lazy.is_pending()) {
      fail<ConfigError>("Declare: plain names \"{}\", which a step has worked on; declare it first",
                        key);
    }
    if (!lazy.is_data()) {
      lazy.field.ragged = !lazy.is_stacked();
      lazy.field.kind = Kind::kArray;
    }
    lazy.field.declared = true;
    lazy.missed_geometric_step = false;
  }

  static void declare_orientation(LazySample& sample, bool upright) {
    bool found = false;
    for (auto& [key, lazy] : sample) {
      if (lazy.field.kind == Kind::kImage) {
        throw ConfigError("Declare: annotated_upright must come before DecodeImage");
      }
      if (lazy.field.kind != Kind::kBytes || is_annotation(sample, key, lazy)) continue;
      lazy.field.annotated_upright = upright;
      lazy.field.annotated_as_stored = !upright;
      found = true;
    }
    if (!found)
      throw ConfigError("Declare: annotated_upright is about an image file; there is none");
  }

  std::vector<PointField> points_;
  BoxFormat format_ = BoxFormat::kXYXY;
  int keypoint_numbers_ = 0;  ///< 2 or 3, or 0 if the array's shape must tell.
  bool normalized_;
  std::vector<std::string> masks_;
  std::vector<std::string> stacks_;
  std::vector<std::string> images_;
  std::vector<std::string> plain_;
  std::optional<bool> upright_;
};

constexpr std::string_view kFieldNames = "str | Sequence[str] | None";
constexpr std::string_view kPointNames = "str | Sequence[str] | Mapping[str, Sequence[str]] | None";

const Registration kRegistration({
    .name = "Declare",
    .doc = "Declares which fields are boxes, keypoints, masks or images, so that geometric steps "
           "[move them with the image](../guides/detection.md#declaring-fields), and which are "
           "plain data to leave alone. It must come before any geometric step. Boxes and keypoints "
           "become float32, and keep their names and their format.",
    .oracle = "the way torchvision's transforms treat `BoundingBoxes`, `KeyPoints` and `Mask`.",
    .parameters =
        {{"boxes", kPointNames, Value(),
          "The fields that hold boxes, of shape (N, 4) or flattened. A dict such as "
          R"(`{"boxes": [a, b, c, d]}` joins four fields, each with one coordinate, )"
          R"(into the new field "boxes".)",
          true},
         {"format", "str | Enum | None", Value(),
          R"(The boxes' format, which is required with `boxes`: "XYXY", "XYWH", )"
          R"("CXCYWH" or "YXYX", as for `ConvertBoundingBoxFormat`.)",
          true},
         {"keypoints", kPointNames, Value(),
          "The fields that hold keypoints, of shape (..., K, 2), or (..., K, 3) with a visibility. "
          "A dict joins fields, as for `boxes`.",
          true},
         {"keypoint_format", "str | None", Value(),
          R"("XY" or "XYV". Required for flattened keypoints, whose last axis holds )"
          "all of an object's numbers.",
          true},
         {"normalized", "bool", false,
          "Whether the boxes and keypoints are fractions of the image's width and height.", true},
         {"mask", kFieldNames, Value(),
          "The fields that hold segmentation masks: arrays or decoded images with a class for each "
          "pixel.",
          true},
         {"masks", kFieldNames, Value(),
          "The fields that hold instance masks: arrays of shape (N, H, W), with one mask for each "
          "object.",
          true},
         {"image", kFieldNames, Value(), "The fields that hold images: arrays or decoded files.",
          true},
         {"plain", kFieldNames, Value(),
          "The fields that only look like annotations, and must stay as they are.", true},
         {"annotated_upright", "bool | None", Value(),
          "True if the annotations refer to the image after its EXIF orientation is applied, which "
          "requires `DecodeImage(exif=True)`. False if they refer to the pixels as stored.",
          true}},
    .create = create<Declare>,
});

}  // namespace
}  // namespace feedline
