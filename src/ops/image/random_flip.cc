#include "ops/detection/keypoint_pairs.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

template <bool kVertical>
class RandomFlip final : public GeometricOperator {
 public:
  explicit RandomFlip(const Args& args)
      : GeometricOperator(args), p_(args.number("p", 0, 1)), pairs_(args) {}

 private:
  void move(const Targets& targets, Size size, Random& random) const override {
    move_annotated(targets, size, random, {});
  }

  void move_annotated(const Targets& targets, Size size, Random& random,
                      const Targets& points) const override {
    for (const Target& target : points) pairs_.check(target.name, target.lazy.field);
    if (random.uniform() >= p_) return;
    for (const Target& target : targets) {
      target.chain().append(
          Copy{.region = Rect::of(size), .flip_y = kVertical, .flip_x = !kVertical});
    }
    for (const Target& target : points) pairs_.swap(target.lazy.field);
  }

  double p_;
  KeypointPairs pairs_;
};

std::vector<Parameter> parameters() {
  return {{"p", "float", 0.5, "The probability of a flip."},
          KeypointPairs::parameter(),
          field_parameter()};
}

const Registration kHorizontal({
    .name = "RandomHorizontalFlip",
    .doc = "Flips the image horizontally, with probability `p`.",
    .oracle = "torchvision, exactly.",
    .parameters = parameters(),
    .create = create<RandomFlip<false>>,
});

const Registration kVertical({
    .name = "RandomVerticalFlip",
    .doc = "Flips the image vertically, with probability `p`.",
    .oracle = "torchvision, exactly.",
    .parameters = parameters(),
    .create = create<RandomFlip<true>>,
});

}  // namespace
}  // namespace feedline
