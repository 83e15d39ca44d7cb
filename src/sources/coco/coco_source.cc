#include <algorithm>
#include <cstring>

#include "codecs/image/image.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "sources/coco/annotation_file.h"
#include "sources/coco/keypoint_mirrors.h"
#include "sources/coco/segmentation.h"
#include "sources/fields.h"
#include "sources/registry.h"
#include "sources/sample_files.h"

namespace feedline {
namespace {

using mscoco::Object;

constexpr int64_t kMaxAnnotationBytes = UINT32_MAX;  // simdjson's limit.
// `classes` has an entry for each label up to the largest.
constexpr int64_t kLargestNamedLabel = 1 << 20;

mscoco::AnnotationFile read_annotations(const InputFile& file, const CocoOptions& options) {
  if (file.size > kMaxAnnotationBytes) {
    fail<ConfigError>("the file has {} bytes, over the limit of {}; split it, and use Concat",
                      file.size, kMaxAnnotationBytes);
  }
  const Array text(DType::kUint8, {file.size + int64_t{mscoco::kPadding}});
  file.read_at(0, text.data(), file.size);
  std::memset(text.data<char>() + file.size, ' ', mscoco::kPadding);
  return {as_text(text).substr(0, file.size), options};
}

// Allocates zeros. It first rejects a field that would be larger than any file may be.
Array zeros(std::string_view field, DType dtype, const Shape& shape) {
  auto bytes = static_cast<double>(dtype_size(dtype));
  for (const int64_t extent : shape) bytes *= static_cast<double>(extent);
  if (bytes > kMaxFileBytes) {
    fail<DataError>("its {} would have the shape ({}), over the limit of {} bytes", field,
                    fmt::join(shape, ", "), kMaxFileBytes);
  }
  Array array(dtype, shape);
  std::fill_n(array.data<uint8_t>(), array.byte_size(), 0);
  return array;
}

class Coco final : public Source {
 public:
  Coco(std::string root, std::string path, const InputFile& annotations, const CocoOptions& options)
      : path_(std::move(path)),
        options_(options),
        file_(read_annotations(annotations, options)),
        images_(std::move(root), std::move(file_.paths), path_),
        mirrors_(file_),
        annotations_stamp_(annotations.stamp()) {
    if (annotations_stamp_) annotations_stamp_ = hash(spec().to_json(), *annotations_stamp_);
    check_files();
    check_objects();
    number_classes();
  }

  int64_t size() const override { return std::ssize(file_.images); }

  Sample read(int64_t index) const override {
    const mscoco::Image& image = file_.images[index];
    Array bytes = read_file(name(index));
    const ImageHeader header = read_image_header(bytes.bytes());
    check_annotated_size(options_.annotated_as_stored ? as_in_file(header) : header,
                         options_.annotated_upright, image.size, path_ + " says");
    if (image.objects.size > 0 && !options_.annotated_upright && !options_.annotated_as_stored) {
      check_orientation_shows(as_in_file(header));
    }
    return sample(std::move(bytes), image);
  }

  std::string name(int64_t index) const override { return images_.path(file_.images[index].path); }

  std::vector<std::string> classes() const override { return classes_; }

  Value cell(std::string_view column, int64_t index) const override {
    const mscoco::Image& image = file_.images[index];
    if (column == "size") return List{image.size.height, image.size.width};
    if (column == "image_id") return file_.has_text_ids ? Value(file_.id_text(image.id)) : image.id;
    if (column == "path") return name(index);
    if (column == "boxes.length") return image.objects.size;
    fail<ConfigError>(
        "Coco: there is no column \"{}\"; choose from boxes.length, image_id, path, size", column);
  }

  uint64_t fingerprint() const override { return file_.fingerprint; }

  std::optional<uint64_t> stamp(int64_t index) const override {
    if (!annotations_stamp_) return std::nullopt;
    return images_.stamp(file_.images[index].path, *annotations_stamp_ + index);
  }

  bool reads_storage() const override { return true; }

  std::optional<Sample> outline() const override {
    return sample(Array::from_bytes(""), {.size = file_.images.front().size});
  }

  Value spec() const override {
    Dict spec{{"type", "Coco"}, {"images", images_.root()}, {"annotations", path_}};
    if (options_.masks) spec.emplace_back("masks", true);
    if (options_.keypoints) spec.emplace_back("keypoints", true);
    if (options_.first_label) spec.emplace_back("first_label", *options_.first_label);
    if (options_.annotated_upright || options_.annotated_as_stored) {
      spec.emplace_back("annotated_upright", options_.annotated_upright);
    }
    return spec;
  }

  std::vector<std::string> warnings() const override { return warnings_; }

  int64_t ignored() const override { return file_.empty_boxes + file_.without_image; }

  std::string index_folder() const override { return images_.root(); }

 private:
  void check_files() const {
    if (images_.seem_present()) return;
    fail<ConfigError>("its images are not there, such as {}; give the folder that holds them",
                      name(0));
  }

  void check_objects() {
    warn(file_.empty_boxes,
         "annotations are ignored whose box is missing, or has no area within the image");
    warn(file_.without_image, "annotations are ignored whose image is not listed");
    if (file_.objects.empty()) return;
    if (options_.keypoints && file_.keypoint_count == 0) {
      throw ConfigError("it has no keypoints; give a file that does, or drop keypoints=True");
    }
    if (!options_.masks) return;
    if (file_.segmentations.empty()) {
      throw ConfigError("it has no segmentations; give a file that does, or drop masks=True");
    }
    const auto is_blank = [&](const Object& object) {
      return !mscoco::has_shape(object.segmentation.of(file_.segmentations));
    };
    warn(std::ranges::count_if(file_.objects, is_blank),
         "annotations without a segmentation make their images bad samples");
  }

  void number_classes() {
    if (file_.categories.empty()) {  // Use the objects' own ids, which have no names.
      for (const Object& object : file_.objects) labels_.emplace(object.category, 0);
    }
    for (const auto& [id, name] : file_.categories) labels_.emplace(id, 0);
    int64_t next = options_.first_label.value_or(0);
    for (auto& [id, label] : labels_) label = options_.first_label ? next++ : id;

    if (file_.categories.empty()) return;
    const int64_t largest = labels_.rbegin()->second;
    if (labels_.begin()->second < 0 || largest > kLargestNamedLabel) {
      warn(std::ssize(labels_),
           "classes is empty, since no list can be indexed by such ids; "
           "first_label= would number the categories anew");
      return;
    }
    classes_.resize(largest + 1, "N/A");
    for (const auto& [id, name] : file_.categories) classes_[labels_.at(id)] = name;
  }

  void warn(int64_t count, std::string_view message) {
    if (count > 0) warnings_.push_back(fmt::format("Coco {}: {}: {}", path_, message, count));
  }

  Sample sample(Array bytes, const mscoco::Image& image) const {
    const std::span objects = image.objects.of(file_.objects);
    const int64_t count = std::ssize(objects);
    const Array boxes(DType::kFloat32, {count, 4});
    const Array labels(DType::kInt64, {count});
    const Array crowds(DType::kInt64, {count});
    for (int64_t i = 0; i < count; ++i) {
      std::ranges::copy(objects[i].box, boxes.data<float>() + 4 * i);
      labels.data<int64_t>()[i] = labels_.at(objects[i].category);
      crowds.data<int64_t>()[i] = objects[i].is_crowd ? 1 : 0;
    }
    Sample sample{{"image",
                   {.kind = Kind::kBytes,
                    .array = std::move(bytes),
                    .annotated_upright = options_.annotated_upright,
                    .annotated_as_stored = options_.annotated_as_stored}},
                  {"boxes", {.kind = Kind::kBoxes, .array = boxes, .declared = true}},
                  {"labels", {.array = labels, .ragged = true}},
                  {"iscrowd", {.array = crowds, .ragged = true}},
                  {"image_id", id_field(image.id)}};
    if (options_.masks) {
      sample.set("masks", {Kind::kMask, masks(objects, image.size), Layout::kCHW, true});
    }
    if (options_.keypoints) {
      sample.set("keypoints", {.kind = Kind::kKeypoints,
                               .array = keypoints(objects),
                               .mirrored = mirrors_.of(objects)});
    }
    return sample;
  }

  Field id_field(int64_t id) const {
    if (!file_.has_text_ids) return {Kind::kArray, Array::scalar(id)};
    return {Kind::kText, Array::from_bytes(file_.id_text(id))};
  }

  Array masks(std::span<const Object> objects, Size size) const {
    Array masks = zeros("masks", DType::kUint8, {std::ssize(objects), size.height, size.width});
    auto* mask = masks.data<uint8_t>();
    for (const Object& object : objects) {
      try {
        const std::span segmentation = object.segmentation.of(file_.segmentations);
        if (!mscoco::has_shape(segmentation)) {
          throw DataError(
              "its segmentation is missing, or has no polygon of three corners, so its mask is "
              "unknown; "
              "mend the annotation, or drop masks=True");
        }
        mscoco::draw(segmentation, size, mask);
      } catch (const DataError& error) {
        fail<DataError>("annotations[{}] in {}: {}", object.number, path_, error.reason());
      }
      mask += size.area();
    }
    return masks;
  }

  // Points that an object lacks are zeros, as COCO writes those that are not labelled.
  Array keypoints(std::span<const Object> objects) const {
    Array points =
        zeros("keypoints", DType::kFloat32, {std::ssize(objects), file_.keypoint_count, 3});
    auto* out = points.data<float>();
    for (const Object& object : objects) {
      std::ranges::copy(object.keypoints.of(file_.keypoints), out);
      out += 3 * file_.keypoint_count;
    }
    return points;
  }

  std::string path_;
  CocoOptions options_;
  mscoco::AnnotationFile file_;  // Its paths have moved to `images_`.
  SampleFiles images_;
  mscoco::KeypointMirrors mirrors_;
  // Covers the file as it was parsed, and the options.
  std::optional<uint64_t> annotations_stamp_;
  std::map<int64_t, int64_t> labels_;  // By category id.
  std::vector<std::string> classes_;
  std::vector<std::string> warnings_;
};

SourcePtr open(const Args& spec) {
  spec.allow(
      {"type", "images", "annotations", "masks", "keypoints", "first_label", "annotated_upright"});
  CocoOptions options;
  if (spec.has("masks")) options.masks = spec.boolean("masks");
  if (spec.has("keypoints")) options.keypoints = spec.boolean("keypoints");
  if (spec.has("first_label")) options.first_label = spec.integer("first_label", 0, 1);
  if (spec.has("annotated_upright")) {
    options.annotated_upright = spec.boolean("annotated_upright");
    options.annotated_as_stored = !options.annotated_upright;
  }
  return coco(spec.text("images"), spec.text("annotations"), options);
}

const SourceRegistration kRegistration("Coco", open);

}  // namespace

SourcePtr coco(const std::string& images, const std::string& annotations,
               const CocoOptions& options) {
  if (options.first_label && *options.first_label != 0 && *options.first_label != 1) {
    fail<ConfigError>("Coco: first_label must be 0 or 1, got {}", *options.first_label);
  }
  const std::string root = absolute_folder("Coco", images);
  const std::string path = absolute_path("Coco", annotations);
  try {
    return std::make_shared<Coco>(root, path, InputFile(path), options);
  } catch (const ConfigError& error) {
    fail<ConfigError>("Coco {}: {}", path, error.what());
  } catch (const DataError& error) {  // The annotations are an argument, not a sample.
    fail<ConfigError>("Coco {}: {}", path, error.what());
  }
}

}  // namespace feedline
