#include "ops/image/image_operator.h"

namespace feedline {
namespace {

template <bool kVertical>
class RandomFlip final : public GeometricOperator {
 public:
  explicit RandomFlip(const Args& args) : GeometricOperator(args), p_(args.number("p", 0, 1)) {}

 private:
  void move(const Targets& targets, Size size, Random& random) const override {
    if (random.uniform() >= p_) return;
    for (const Target& target : targets) {
      target.chain().append(
          Copy{.region = Rect::of(size), .flip_y = kVertical, .flip_x = !kVertical});
    }
  }

  double p_;
};

std::vector<Parameter> parameters() {
  return {{"p", "float", 0.5, "The probability of a flip."}, field_parameter()};
}

const Registration kHorizontal({
    .name = "RandomHorizontalFlip",
    .doc = "Swaps left and right, at random.",
    .oracle = "torchvision, exactly.",
    .parameters = parameters(),
    .create = create<RandomFlip<false>>,
});

const Registration kVertical({
    .name = "RandomVerticalFlip",
    .doc = "Swaps top and bottom, at random.",
    .oracle = "torchvision, exactly.",
    .parameters = parameters(),
    .create = create<RandomFlip<true>>,
});

}  // namespace
}  // namespace feedline
