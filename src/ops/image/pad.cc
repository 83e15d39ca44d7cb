#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

class Pad final : public GeometricOperator {
 public:
  explicit Pad(const Args& args)
      : GeometricOperator(args), margins_(Margins::read(args)), padding_(args) {}

  bool is_deterministic() const override { return true; }

 private:
  void move(const Targets& targets, Size /*size*/, Random& /*random*/) const override {
    for (const Target& target : targets) padding_.pad(target.name, target.lazy, margins_);
  }

  Margins margins_;
  Padding padding_;
};

const Registration kRegistration({
    .name = "Pad",
    .doc = "Pads the image on all sides.",
    .oracle = "torchvision, exactly.",
    .parameters = {{"padding", "int | Sequence[int]", kRequired,
                    "The padding in pixels: one number for all sides, (left and right, top and "
                    "bottom), or (left, top, right, bottom). A negative number crops."},
                   Fills::parameter(),
                   padding_mode_parameter(),
                   field_parameter()},
    .create = create<Pad>,
});

}  // namespace
}  // namespace feedline
