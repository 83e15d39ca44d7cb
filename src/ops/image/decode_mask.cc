#include "codecs/image/mask.h"
#include "core/fail.h"
#include "ops/detection/undeclared_annotations.h"
#include "ops/image/exif.h"
#include "ops/operator.h"

namespace feedline {
namespace {

class DecodeMask final : public Operator {
 public:
  explicit DecodeMask(const Args& args)
      : Operator(args),
        max_pixels_(args.integer("max_pixels", 1, kMaxPixels)),
        field_(args.text("field")) {}

  void apply(LazySample& sample, Context& context) const override {
    LazyField& lazy = field(sample, field_);
    if (lazy.field.kind != Kind::kBytes) {
      fail<ConfigError>("DecodeMask: the field \"{}\" is not a file's bytes; remove this step",
                        field_);
    }
    refuse_late_annotation(*this, field_, lazy);
    try {
      const Bytes bytes = lazy.bytes().bytes();
      const ImageHeader header = read_header(bytes, context);
      const bool turns = lazy.field.always_upright && header.orientation != 1;
      lazy.field = {Kind::kMask,
                    context.shapes_only ? without_pixels(header) : decode_mask(bytes, header)};
      if (turns) turn_upright(lazy.ensure_chain(), header.orientation);
      lazy.field.annotated_upright = turns || header.applied_orientation != 1;
    } catch (const DataError& error) {
      fail<DataError>("DecodeMask: \"{}\": {}", field_, error.reason());
    }
    lazy.fixed_size = false;
  }

  bool is_deterministic() const override { return true; }

 private:
  ImageHeader read_header(Bytes bytes, const Context& context) const {
    if (context.assumed_headers != nullptr) return context.assumed_headers->image;
    const ImageHeader header = read_image_header(bytes);
    if (header.size.area() > max_pixels_) {
      fail<DataError>("it is {}x{}, over the limit of {} pixels; see max_pixels=",
                      header.size.height, header.size.width, max_pixels_);
    }
    return header;
  }

  static Array without_pixels(const ImageHeader& header) {
    return {header.dtype, {header.size.height, header.size.width}, nullptr};
  }

  int64_t max_pixels_;
  std::string field_;
};

const Registration kRegistration({
    .name = "DecodeMask",
    .doc = "Decodes an image of class labels to a mask of shape (H, W). A PNG, GIF, BMP or 8-bit "
           "TIFF with a palette gives its indices. A gray file gives its values, as uint16 if it "
           "has 16 bits and otherwise as uint8. An RGB file counts as gray if its channels are "
           "equal, and otherwise fails with a `DataError`. If only the alpha channel varies, it is "
           "the mask; otherwise it is dropped.",
    .oracle = "Pillow's `numpy.asarray(Image.open(file))`, exactly. A 1-bit file gives 0 for black "
              "and 1 for white, except that a 1-bit BMP gives its palette indices. As in Pillow, "
              "PNM files and gray files of 2 or 4 bits are scaled to the full range.",
    .parameters = {{"max_pixels", "int", 1 << 27,
                    "A mask with more pixels than this fails with a `DataError`.", true},
                   {"field", "str", "mask", "The field to decode.", true}},
    .create = create<DecodeMask>,
});

}  // namespace
}  // namespace feedline
