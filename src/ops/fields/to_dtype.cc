#include "core/element.h"
#include "core/fail.h"
#include "ops/dtype_argument.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

class ToDtype final : public ImageOperator {
 public:
  explicit ToDtype(const Args& args) : ImageOperator(args), scale_(args.boolean("scale")) {
    if (args["dtype"].is_dict()) {
      if (has_field_argument()) args.reject("field", "None when dtype is a dict");
      const Args by_field("ToDtype dtype", args["dtype"]);
      for (const auto& [name, value] : args["dtype"].as_dict())
        named_.set(name, read_dtype(by_field, name));
    } else if (has_field_argument()) {
      for (const std::string& name : args.texts("field"))
        named_.set(name, read_dtype(args, "dtype"));
    } else {
      for_images_ = read_dtype(args, "dtype");
    }
  }

  void apply(LazySample& sample, Context& context) const override {
    if (for_images_) {
      for (const Target& target : targets(sample, false)) convert_pixels(target, *for_images_);
    }
    for (const auto& [name, dtype] : named_) {
      LazyField& lazy = field(sample, name);
      Array& array = lazy.field.array;
      if (!lazy.has_numbers())
        fail<ConfigError>("ToDtype: the field \"{}\" holds no numbers yet", name);
      if (lazy.has_pixels()) {
        convert_pixels({name, lazy}, dtype);
      } else if (context.assumed_headers != nullptr ||
                 (context.shapes_only && lazy.field.kind == Kind::kAudio)) {
        array = Array(dtype, lazy.shape(), nullptr);
        lazy.pending = {};
      } else {
        lazy.compute(context.backend);
        array = cast(array, dtype);
      }
    }
  }

  bool is_deterministic() const override { return true; }
  bool is_conversion() const override { return for_images_ && is_float(*for_images_); }

 private:
  void convert_pixels(const Target& target, DType dtype) const {
    const DType from = target.chain().type().dtype;
    if (from == dtype) return;
    const bool scale =
        scale_ && target.lazy.field.kind == Kind::kImage && !(is_float(from) && is_float(dtype));
    if (scale) require_known_white(target);
    if (scale && !has_known_white(dtype)) {
      fail<ConfigError>(
          "ToDtype: cannot scale to {}, whose value for white is unknown; pass scale=False",
          dtype_name(dtype));
    }
    target.chain().append(Convert{dtype, scale});
  }

  bool scale_;
  std::optional<DType> for_images_;
  Named<DType> named_;
};

const Registration kRegistration({
    .name = "ToDtype",
    .doc = "Changes the element type of the images, or of any fields that are named. Unlike "
           "`ToTensor`, it does not change the layout.",
    .oracle = "torchvision. Without `scale` it is exact, except that integers saturate. With "
              "`scale` it is within one rounding.",
    .parameters = {{"dtype", "object", kRequired,
                    R"(A type, such as "float32" or `torch.int64`, or a dict of them by field.)"},
                   {"scale", "bool", false,
                    "Whether to scale values to the new type's range, so that 255 becomes 1.0. "
                    "Only images are scaled."},
                   field_parameter()},
    .create = create<ToDtype>,
});

}  // namespace
}  // namespace feedline
