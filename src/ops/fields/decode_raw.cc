#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/field_names.h"
#include "io/file.h"
#include "ops/audio/audio_operator.h"
#include "ops/detection/undeclared_annotations.h"
#include "ops/dtype_argument.h"
#include "ops/operator.h"

namespace feedline {
namespace {

constexpr size_t kMaxAxes = 16;

class DecodeRaw final : public Operator {
 public:
  explicit DecodeRaw(const Args& args)
      : Operator(args),
        shape_(args.integers("shape")),
        dtype_(read_dtype(args, "dtype")),
        layout_(args.choice<Layout>("layout", {{"HWC", Layout::kHWC}, {"CHW", Layout::kCHW}})),
        field_(args.text("field")),
        bytes_(static_cast<int64_t>(dtype_size(dtype_))) {
    for (const int64_t extent : shape_) {
      if (extent < 1 || extent > kMaxFileBytes / bytes_ || shape_.size() > kMaxAxes) {
        args.reject("shape", "a few positive integers, which make no more than 2 GiB");
      }
      bytes_ *= extent;
    }
    if (shape_.size() == 2 || shape_.size() == 3) {
      if (field_ == "mask") kind_ = Kind::kMask;
      if (field_ == "image") kind_ = Kind::kImage;
    }
    if (kind_ == Kind::kImage && layout_ == Layout::kHWC && shape_.size() == 3 && shape_[0] <= 4 &&
        shape_[2] > 4) {
      args.reject("shape", R"((height, width, channels), or be given with layout="CHW")");
    }
  }

  void apply(LazySample& sample, Context& context) const override {
    LazyField& lazy = field(sample, field_);
    if (lazy.field.kind != Kind::kBytes) {
      fail<ConfigError>("DecodeRaw: the field \"{}\" is not bytes; remove this step", field_);
    }
    const Array& bytes = lazy.bytes();
    if (context.assumed_headers == nullptr && bytes.size() != bytes_) {
      fail<DataError>("DecodeRaw: \"{}\" has {} bytes, but {} of shape ({}) has {}", field_,
                      bytes.size(), dtype_name(dtype_), fmt::join(shape_, ", "), bytes_);
    }
    if (kind_ == Kind::kMask || (shape_.size() >= 2 && NameWords(field_).suggests_classes())) {
      refuse_late_annotation(*this, field_, lazy);
    }
    lazy.field = {kind_,
                  context.assumed_headers != nullptr ? Array(dtype_, shape_, nullptr) : view(bytes),
                  layout_};
    lazy.fixed_size = true;
    recognize_audio(field_, lazy);
    if (kind_ != Kind::kArray && layout_ == Layout::kCHW && shape_.size() == 3) {
      lazy.ensure_chain().set_layout(Layout::kHWC);
    }
  }

  bool is_deterministic() const override { return true; }

 private:
  Array view(const Array& bytes) const {
    const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % dtype_size(dtype_) == 0;
    if (dtype_ != DType::kBool) return {dtype_, shape_, (aligned ? bytes : bytes.clone()).memory()};
    // A byte other than 0 or 1 is no valid bool.
    Array flags(dtype_, shape_);
    std::ranges::transform(bytes.bytes(), flags.data<bool>(),
                           [](uint8_t byte) { return byte != 0; });
    return flags;
  }

  Shape shape_;
  DType dtype_;
  Layout layout_;
  std::string field_;
  int64_t bytes_;
  Kind kind_ = Kind::kArray;
};

const Registration kRegistration({
    .name = "DecodeRaw",
    .doc = "Interprets bytes as an array of little-endian numbers. A sample with the wrong number "
           "of bytes fails with a `DataError`.",
    .oracle = "`numpy.frombuffer(bytes, dtype).reshape(shape)`, exactly.",
    .parameters = {{"shape", "int | Sequence[int]", kRequired,
                    "The array's shape, as it is stored."},
                   {"dtype", "object", "uint8", "The array's element type."},
                   {"layout", "str", "HWC",
                    R"(How an image is stored: "HWC" or "CHW". The result is HWC either way, as )"
                    "with any decoder.",
                    true},
                   {"field", "str", "image",
                    R"(The field to decode. One called "image", "mask" or "audio" becomes an )"
                    "image, a mask or audio. Any other becomes a plain array.",
                    true}},
    .create = create<DecodeRaw>,
});

}  // namespace
}  // namespace feedline
