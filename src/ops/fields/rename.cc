#include "core/fail.h"
#include "ops/audio/audio_operator.h"
#include "ops/detection/objects.h"
#include "ops/detection/points.h"
#include "ops/detection/undeclared_annotations.h"

namespace feedline {
namespace {

void require_field(const Operator& step, const LazySample& sample, const std::string& name) {
  if (sample.find(name) != nullptr) return;
  fail<ConfigError>("{}: there is no field \"{}\"; the fields are {}", step.name(), name,
                    sample.names());
}

// Gives an array the kind that a source would give to a field with its new name.
void recognize_by_name(const Operator& step, const std::string& name, LazyField& lazy) {
  Field& field = lazy.field;
  if (field.declared) return;
  const Shape& shape = field.array.shape();
  const bool is_array = field.kind == Kind::kArray;
  const bool is_plane = shape.size() == 2 || shape.size() == 3;
  const Kind before = field.kind;
  if (name == "image" && is_array && is_plane) {
    field.kind = Kind::kImage;
    return;
  }
  if (name == "mask" && ((is_array && is_plane) || lazy.may_be_mask)) {
    field.kind = Kind::kMask;
    lazy.may_be_mask = false;
  } else if (name == "masks" && is_array && shape.size() == 3) {
    field = {.kind = Kind::kMask, .array = field.array, .layout = Layout::kCHW, .ragged = true};
  } else if (name == "boxes" || name == "bboxes" || name == "keypoints") {
    const bool boxes = name != "keypoints";
    if (is_empty_list(field)) field = {Kind::kArray, Array(DType::kFloat32, {0, boxes ? 4 : 2})};
    // A flat array stays a plain array, so geometric steps will ask for a declaration.
    if (field.kind == Kind::kArray && field.array.shape().size() >= 2) {
      field.kind = boxes ? Kind::kBoxes : Kind::kKeypoints;
      lazy.fixed_size = false;
    }
  }
  if (field.kind != before) refuse_late_annotation(step, name, lazy);
}

class Rename final : public Operator {
 public:
  explicit Rename(const Args& args) : Operator(args) {
    constexpr std::string_view kExpected =
        R"(a dict from old names to new ones, such as {"img": "image"})";
    if (!args["names"].is_dict()) args.reject("names", kExpected);
    for (const auto& [old_name, new_name] : args["names"].as_dict()) {
      if (!new_name.is_string() || new_name.as_string().empty()) args.reject("names", kExpected);
      names_.set(old_name, new_name.as_string());
    }
  }

  void apply(LazySample& sample, Context& /*context*/) const override {
    for (const auto& [old_name, new_name] : names_) require_field(*this, sample, old_name);
    LazySample renamed;
    for (auto& [old_name, lazy] : sample) {
      const std::string* given = names_.find(old_name);
      const std::string& name = given != nullptr ? *given : old_name;
      if (renamed.find(name) != nullptr) {
        fail<ConfigError>("Rename: two fields would be called \"{}\"; Drop one first", name);
      }
      if (given != nullptr) recognize_by_name(*this, name, lazy);
      // The first item of a dataset's tuple is assumed to be an image, so undo that for audio.
      if (name == "audio" && lazy.field.kind == Kind::kImage && !lazy.chain()) {
        lazy.field = {.kind = Kind::kArray, .array = lazy.field.array, .ragged = !lazy.fixed_size};
      }
      recognize_audio(name, lazy);
      renamed.set(name, std::move(lazy));
    }
    sample = std::move(renamed);
    list_box_fields(sample);
  }

  bool is_deterministic() const override { return true; }

 private:
  Named<std::string> names_;
};

class Drop final : public Operator {
 public:
  explicit Drop(const Args& args) : Operator(args), fields_(args.texts("fields")) {}

  void apply(LazySample& sample, Context& context) const override {
    // Only the dry run insists on the fields, since a source without a fixed set of fields may omit
    // them from some samples.
    for (const std::string& name : fields_) {
      if (context.assumed_headers != nullptr) require_field(*this, sample, name);
    }
    for (const std::string& name : fields_) sample.erase(name);
  }

  bool is_deterministic() const override { return true; }

 private:
  std::vector<std::string> fields_;
};

const Registration kRename({
    .name = "Rename",
    .doc = "Renames fields, all at once, so two can swap names. An array that is renamed to "
           R"("image", "mask", "masks", "boxes", "keypoints" or "audio" is treated as such from )"
           "then on. Boxes are taken to be XYXY in pixels; use `Declare` for any other "
           "format.",
    .oracle = "the same operation on a Python dict, exactly.",
    .parameters = {{"names", "Mapping[str, str]", kRequired, "The new name for each old one."}},
    .create = create<Rename>,
});

const Registration kDrop({
    .name = "Drop",
    .doc = "Removes fields. Pixels that no earlier step has needed are never computed.",
    .oracle = "the same operation on a Python dict, exactly.",
    .parameters = {{"fields", "str | Sequence[str]", kRequired,
                    "The names of the fields to remove."}},
    .create = create<Drop>,
});

}  // namespace
}  // namespace feedline
