#include "core/portable_math.h"
#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

// torchvision rounds a crop's offset half to even, but truncates a padding's.
int offset(int extent, int wanted) {
  if (wanted > extent) return -((wanted - extent) / 2);
  return static_cast<int>(portable::round_even((extent - wanted) / 2.0));
}

class CenterCrop final : public GeometricOperator {
 public:
  explicit CenterCrop(const Args& args) : GeometricOperator(args), size_(read_size(args)) {}

  bool is_deterministic() const override { return true; }

 private:
  SizeRule size_rule() const override { return SizeRule::kFixed; }

  void move(const Targets& targets, Size size, Random& /*random*/) const override {
    const Rect region =
        Rect::at(offset(size.height, size_.height), offset(size.width, size_.width), size_);
    for (const Target& target : targets) {
      target.chain().append(Copy{region});
    }
  }

  Size size_;
};

const Registration kRegistration({
    .name = "CenterCrop",
    .doc = "Crops the centre of the image. An image that is too small is padded with zeros.",
    .oracle = "torchvision, exactly.",
    .parameters = {size_parameter(), field_parameter()},
    .create = create<CenterCrop>,
});

}  // namespace
}  // namespace feedline
