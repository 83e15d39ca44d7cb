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
    .doc =
        "Decodes an image of labels to a mask of shape (H, W). A palette in PNG, GIF, BMP or "
        "8-bit TIFF gives its indices, and gray gives its levels: uint16 from a 16-bit file, and "
        "otherwise uint8. RGB counts as gray if its channels are equal, and is otherwise a bad "
        "sample. Alpha is the mask where only it varies, and is otherwise dropped.",
    .oracle = "Pillow's `numpy.asarray(Image.open(file))`, exactly. Black and white of one bit "
              "are 0 and 1, but in BMP the indices. As in Pillow, gray of 2 or 4 bits and PNM are "
              "scaled to the full range.",
    .parameters = {{"max_pixels", "int", 1 << 27, "A larger mask is a bad sample.", true},
                   {"field", "str", "mask", "The field to decode.", true}},
    .create = create<DecodeMask>,
});

}  // namespace
}  // namespace feedline
