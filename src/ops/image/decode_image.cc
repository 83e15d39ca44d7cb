#include "core/fail.h"
#include "core/field_names.h"
#include "ops/detection/undeclared_annotations.h"
#include "ops/image/exif.h"

namespace feedline {
namespace {

constexpr int kAsStored = 0;

bool read_exif(const Args& args) {
  if (args["exif"].is_bool()) return args.boolean("exif");
  if (!args["exif"].is_string() || args.text("exif") != "image_only")
    args.reject("exif", R"(True, False or "image_only")");
  return true;
}

bool names_classes(const NameWords& words) {
  return words.suggests_classes() && !words.has({"depth", "disparity"});
}

class DecodeImage final : public Operator {
 public:
  explicit DecodeImage(const Args& args)
      : Operator(args),
        channels_(args.choice<int>("mode", {{"RGB", 3},
                                            {"RGBA", 4},
                                            {"RGB_ALPHA", 4},
                                            {"L", 1},
                                            {"GRAY", 1},
                                            {"LA", 2},
                                            {"GRAY_ALPHA", 2},
                                            {"UNCHANGED", kAsStored}})),
        exif_(read_exif(args)),
        annotations_turn_(args["exif"].is_bool()),
        dct_scaling_(args.boolean("dct_scaling")),
        max_pixels_(args.integer("max_pixels", 1, kMaxPixels)),
        field_(args.text("field")),
        names_classes_(names_classes(NameWords(field_))) {
    if (args.has("dtype")) {
      dtype_ = args.choice<DType>("dtype", {{"uint8", DType::kUint8}, {"uint16", DType::kUint16}});
    } else if (channels_ != kAsStored) {
      dtype_ = DType::kUint8;
    }
  }

  void apply(LazySample& sample, Context& context) const override {
    LazyField& lazy = field(sample, field_);
    if (lazy.field.kind != Kind::kBytes) {
      fail<ConfigError>("DecodeImage: the field \"{}\" is {}", field_,
                        lazy.has_pixels()
                            ? "already decoded; remove this step, or put RGB() in its place"
                            : "not a file's bytes, such as Path(name).read_bytes() gives");
    }
    const bool as_stored = lazy.field.annotated_as_stored;
    const bool annotated_upright =
        lazy.field.annotated_upright || (lazy.field.always_upright && !as_stored);
    const bool turns = exif_ || lazy.field.always_upright;
    if (annotated_upright && !turns) {
      throw ConfigError("DecodeImage: the source is annotated_upright, so pass exif=True");
    }
    const bool is_second = is_beside_image(sample, context.assumed_headers != nullptr);
    if (field_ == "mask" || (names_classes_ && is_second))
      refuse_late_annotation(*this, field_, lazy);
    const ImageHeader header = context.assumed_headers != nullptr
                                   ? context.assumed_headers->image
                                   : read_header(lazy.bytes().bytes());
    const int channels = channels_ == kAsStored ? header.channels : channels_;
    // A colour file with such a name is as likely to be the target of an image pair, as in
    // deblurring.
    const bool is_mask = field_ == "mask" || (names_classes_ && is_second && channels == 1);
    Chain& chain = lazy.pending.emplace<Chain>(std::move(lazy.field.array), header, channels,
                                               dtype_.value_or(header.dtype));
    if (dct_scaling_ && !is_mask) chain.allow_dct_scaling();
    for (auto& [key, other] : sample) {
      if (context.assumed_headers == nullptr || !other.is_mask_stack() || other.chain()) continue;
      // In the dry run the image has an assumed size, so the masks must be given that size too.
      other.field.array =
          Array(other.field.array.dtype(), {0, header.size.height, header.size.width}, nullptr);
    }
    if (turns) turn_upright(chain, header.orientation);
    lazy.may_be_mask = is_second && !is_mask && may_be_mask(sample, header, channels);
    if (!is_mask && !lazy.may_be_mask && !annotated_upright) {
      const bool is_turned_already = header.applied_orientation != 1;
      if (is_turned_already ? as_stored : turns && annotations_turn_) {
        turn_annotations(*this, sample, field_, as_in_file(header));
      } else if (is_turned_already ? annotations_turn_ : !turns && !as_stored) {
        refuse_unknown_orientation(sample, field_, as_in_file(header));
      }
    }
    lazy.field = {is_mask ? Kind::kMask : Kind::kImage, {}};
    // A mask or second image that its own EXIF tag has turned must not be turned again with the
    // main image.
    lazy.field.annotated_upright = (is_mask || is_second) && ((turns && header.orientation != 1) ||
                                                              header.applied_orientation != 1);
    lazy.fixed_size = false;
    lazy.fixed_channels = channels_ != kAsStored;
  }

  bool is_deterministic() const override { return true; }

 private:
  // Returns whether the sample has another, main image. The first file to be decoded is the main
  // image, unless the fields' names say otherwise.
  bool is_beside_image(const LazySample& sample, bool is_dry_run) const {
    return field_ != "image" && std::ranges::any_of(sample, [&](const auto& entry) {
             const auto& [name, other] = entry;
             if (name == field_) return false;
             if (other.field.kind != Kind::kBytes) return other.field.kind == Kind::kImage;
             return name == "image" || (names_classes_ && (is_dry_run || image_file_header(other)));
           });
  }

  // Returns whether a second image, which is not known to be a mask, might be one.
  bool may_be_mask(const LazySample& sample, const ImageHeader& header, int channels) const {
    if (names_classes_) return true;
    const NameWords words(field_);
    const bool is_gray_file = header.channels == 1 && header.codec != &kJpegCodec;
    if (words.suggests_target() || words.has({"gt", "truth", "groundtruth"})) {
      return channels == 1 || is_gray_file;
    }
    if (channels != 1 ||
        words.has({"image", "img", "photo", "gray", "grey", "depth", "disparity", "thermal", "ir",
                   "nir", "input", "noisy", "clean", "left", "right", "lr", "hr"}))
      return false;
    // Two gray files, of which neither is called "image", are an image pair, as in denoising.
    return std::ranges::none_of(sample, [&](const auto& entry) {
      const auto& [name, other] = entry;
      return name != field_ && name != "image" && other.field.kind == Kind::kImage &&
             other.chain() && other.chain()->type().channels == 1;
    });
  }

  ImageHeader read_header(Bytes bytes) const {
    const ImageHeader header = read_image_header(bytes);
    if (header.size.area() > max_pixels_) {
      fail<DataError>(
          "the image is {}x{}, over the limit of {} pixels; see DecodeImage(max_pixels=)",
          header.size.height, header.size.width, max_pixels_);
    }
    return header;
  }

  int channels_;
  bool exif_;
  bool annotations_turn_;
  bool dct_scaling_;
  int64_t max_pixels_;
  std::string field_;
  bool names_classes_;
  std::optional<DType> dtype_;
};

const Registration kRegistration({
    .name = "DecodeImage",
    .doc =
        "Decodes JPEG, PNG, WebP, AVIF, GIF, TIFF, BMP or binary PNM to an HWC image. The format "
        "is detected from the bytes, not from the file's name. An animation or a multi-page file "
        "gives its first frame. For a JPEG, only the pixels that later steps use are computed.",
    .oracle = "Pillow's `Image.open(file).convert(mode)`, exactly, or for AVIF within 3 levels. "
              "16-bit gray is scaled to 8 bits, where Pillow clips it.",
    .parameters =
        {{"mode", "str | Enum", "RGB",
          R"("RGB", "RGBA", "L" (gray), "LA", or torchvision's name for one of them. )"
          R"("UNCHANGED" keeps each file's own channels, but converts a palette or )"
          "CMYK to RGB. Channels then vary, so a batch holds a list of images."},
         {"exif", "bool | str", false,
          "Whether to turn the image upright by its EXIF orientation. Its masks, "
          R"(boxes and keypoints turn with it. "image_only" turns just the image, for )"
          "a dataset of your own whose annotations are upright already. Files from "
          "Hugging Face datasets are always turned, as that library does."},
         {"dtype", "object", Value(),
          R"("uint8", or "uint16", which keeps all bits of 16-bit files and widens )"
          R"(the others. By default "uint8", or the file's own type with "UNCHANGED".)",
          true},
         {"dct_scaling", "bool", false,
          "Whether a JPEG may be decoded at 1/2, 1/4 or 1/8 of its size, provided that the next "
          "resize still shrinks it by a factor of 2 or more. This is faster for camera photos, but "
          "approximate: on average, the result is within 1 level of the exact one.",
          true},
         {"max_pixels", "int", 1 << 27,
          "An image with more pixels than this fails with a `DataError`.", true},
         {"field", "str", "image",
          R"(The field to decode. One called "mask" becomes a mask. So does a second )"
          R"(image that is gray and has a name such as "label" or "seg.png". A file )"
          "with a palette gives its colours; use `DecodeMask` to get its indices.",
          true}},
    .create = create<DecodeImage>,
});

}  // namespace
}  // namespace feedline
