// The operators that make a batch hold a field as one array, where it would hold a list. They only
// mark the fields: the copying is done when the batch is assembled.

#include <algorithm>

#include "core/fail.h"
#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

Parameter fields_parameter() {
  return {"field", "str | Sequence[str] | None", Value(),
          "The names of the fields. By default, all images, masks and audio, and all arrays that a "
          "batch would hold as a list."};
}

class Stacking : public Operator {
 public:
  explicit Stacking(const Args& args) : Operator(args) {
    if (args.has("field")) fields_ = args.texts("field");
    if (args.has("field") && fields_.empty())
      args.reject("field", "a name, a list of names, or None");
  }

 protected:
  std::vector<std::string> chosen(LazySample& sample) const {
    for (const std::string& wanted : fields_) {
      if (!field(sample, wanted).has_numbers()) {
        fail<ConfigError>("{}: the field \"{}\" holds no numbers; decode it first", name(), wanted);
      }
    }
    if (!fields_.empty()) return fields_;
    if (const LazyField* image = sample.find("image");
        image != nullptr && image->field.kind == Kind::kBytes) {
      fail<ConfigError>("{}: the field \"image\" is not decoded; put DecodeImage() first", name());
    }
    if (const LazyField* clip = sample.find("audio");
        clip != nullptr && clip->field.kind == Kind::kBytes) {
      fail<ConfigError>("{}: the field \"audio\" is not decoded; put DecodeAudio() first", name());
    }
    std::vector<std::string> names;
    for (const auto& [key, lazy] : sample) {
      const bool listed = lazy.has_numbers() && !lazy.is_stacked();
      if (!lazy.padding && (listed || lazy.has_pixels() || lazy.field.kind == Kind::kAudio))
        names.push_back(key);
    }
    return names;
  }

 private:
  std::vector<std::string> fields_;
};

class Stack final : public Stacking {
 public:
  using Stacking::Stacking;

  void apply(LazySample& sample, Context& /*context*/) const override {
    for (const std::string& key : chosen(sample)) {
      LazyField& lazy = sample[key];
      lazy.fixed_size = lazy.fixed_channels = true;
      lazy.field.ragged = false;
    }
  }
};

class PadBatch final : public Stacking {
 public:
  explicit PadBatch(const Args& args)
      : Stacking(args),
        fills_(args),
        multiple_(static_cast<int>(args.integer("multiple", 1, kMaxArgumentSide))) {}

  Scope scope() const override { return Scope::kStacking; }

  void apply(LazySample& sample, Context& /*context*/) const override {
    const std::vector<std::string> names = chosen(sample);
    if (names.empty()) {
      fail<ConfigError>(
          "PadBatch: there is nothing that it pads by itself; set field= to one of {}",
          sample.names());
    }
    fill_names_.check(*this, sample);
    const bool pads_images = std::ranges::any_of(
        names, [&](const std::string& key) { return sample[key].field.kind == Kind::kImage; });
    for (const std::string& key : names) {
      LazyField& lazy = sample[key];
      // A fill that is meant as the images' colour must not be used for masks and boxes.
      const bool filled = fills_.is_by_field() || !pads_images || lazy.field.kind == Kind::kImage;
      if (lazy.has_pixels()) {
        const ImageType type = lazy.ensure_chain().type();
        lazy.padding = {
            filled ? fills_.of(key, lazy.is_mask_stack() ? ImageType{{}, 1, type.dtype} : type)
                   : Fill(),
            multiple_};
        const Array size(DType::kInt64, {2});
        size.data<int64_t>()[0] = type.size.height;
        size.data<int64_t>()[1] = type.size.width;
        const bool is_stack = lazy.is_mask_stack();
        add(sample, key + "_size", size);
        if (is_stack) add(sample, key + "_length", Array::scalar(type.channels));
      } else {
        const Shape shape = lazy.shape();
        if (shape.empty())
          fail<DataError>("PadBatch: \"{}\" is one number, and has no length", key);
        lazy.padding = {filled ? fills_.of(key, {{}, 1, lazy.dtype()}) : Fill(),
                        pads_images ? 1 : multiple_};
        const int64_t length = lazy.field.kind == Kind::kAudio ? shape.back() : shape.front();
        add(sample, key + "_length", Array::scalar(length));
      }
    }
  }

 private:
  static void add(LazySample& sample, const std::string& name, Array value) {
    if (sample.find(name) != nullptr) {
      fail<ConfigError>(
          "PadBatch: it adds the field \"{}\", which is there already; Drop or Rename that one",
          name);
    }
    sample.set(name, {{Kind::kArray, std::move(value)}});
  }

  Fills fills_;
  FillNames fill_names_{arguments()};
  int multiple_;
};

const Registration kStack({
    .name = "Stack",
    .doc = "Declares that a field has the same shape in all samples, so that a batch holds it as "
           "one array instead of a list. A sample with another shape is an error.",
    .oracle = "`numpy.stack`, exactly.",
    .parameters = {fields_parameter()},
    .create = create<Stack>,
});

const Registration kPadBatch({
    .name = "PadBatch",
    .doc = "Pads each sample at the end of every axis, to the largest shape in its batch, and "
           "stacks them. For an image or a mask it adds the field `<field>_size`, the height and "
           "width before padding. For any other field it adds `<field>_length`: the number of "
           "frames of audio, or else the size of the first axis. It must come after all steps that "
           "work on samples.",
    .oracle = "`numpy.pad`, exactly.",
    .parameters =
        {fields_parameter(),
         Fills::parameter(
             0,
             "The padding value: one number, one for each channel, or a dict of those by field "
             "name. When images are padded, other fields get 0 unless a dict names them."),
         {"multiple", "int", 1,
          "The padded height and width are rounded up to a multiple of this. If there are no "
          "images, the lengths are."}},
    .create = create<PadBatch>,
});

}  // namespace
}  // namespace feedline
