#include "ops/image/image_operator.h"

namespace feedline {
namespace {

class ToTensor final : public ImageOperator {
 public:
  explicit ToTensor(const Args& args)
      : ImageOperator(args),
        layout_(args.choice<Layout>("layout", {{"CHW", Layout::kCHW}, {"HWC", Layout::kHWC}})) {
    if (!args.has("dtype")) return;
    dtype_ = args.choice<DType>("dtype", {{"uint8", DType::kUint8},
                                          {"float16", DType::kFloat16},
                                          {"bfloat16", DType::kBfloat16},
                                          {"float32", DType::kFloat32}});
  }

  void apply(LazySample& sample, Context& /*context*/) const override {
    for (const Target& target : targets(sample, false)) {
      Chain& chain = target.chain();
      if (!target.lazy.is_mask_stack()) chain.set_layout(layout_);
      if (!dtype_ || chain.type().dtype == dtype_ || target.lazy.field.kind == Kind::kMask)
        continue;
      require_known_white(target);
      chain.append(Convert{*dtype_});
    }
  }

  bool is_deterministic() const override { return true; }
  bool is_conversion() const override { return true; }

 private:
  Layout layout_;
  std::optional<DType> dtype_;
};

const Registration kRegistration({
    .name = "ToTensor",
    .doc = "Converts images to the given element type and layout. Integers are scaled to floats "
           "from 0 to 1, but an image that already holds floats is not scaled. Masks keep their "
           "values and type.",
    .oracle = "torchvision's `ToTensor`, then `.to(dtype)`, exactly.",
    .parameters = {{"dtype", "object", "float32",
                    R"("uint8", "float16", "bfloat16" or "float32", or a framework's own name )"
                    R"(for one, such as `torch.float16`. None keeps the type.)"},
                   {"layout", "str", "CHW", R"("CHW" or "HWC".)"},
                   field_parameter()},
    .create = create<ToTensor>,
});

}  // namespace
}  // namespace feedline
