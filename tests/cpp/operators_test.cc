// Whole pipelines through the C++ API, so that the sanitizers see the operators' own code too.

#include <numeric>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "feedline/loader.h"
#include "random_primitives.h"

namespace feedline::test {
namespace {

constexpr int kSamples = 12;

/// Images of odd sizes with a label, and if wanted, up to six objects.
class Scenes final : public Source {
 public:
  explicit Scenes(bool with_objects) : with_objects_(with_objects) {}

  int64_t size() const override { return kSamples; }

  Sample read(int64_t index) const override {
    Dice dice(static_cast<int>(index));
    const Size size{dice.between(5, 50), dice.between(5, 50)};
    Sample sample{{"image", {Kind::kImage, random_image(dice, size, 3)}},
                  {"label", {Kind::kArray, Array::scalar(index % 3)}}};
    if (!with_objects_) return sample;

    const int64_t count = index % 7;
    const Array boxes(DType::kInt32, {count, 4});
    const Array labels(DType::kInt64, {count});
    const Array masks(DType::kUint8, {count, size.height, size.width});
    for (int64_t i = 0; i < count; ++i) {
      const Rect box = dice.window(size);
      std::ranges::copy(std::array{box.x.begin, box.y.begin, box.x.end, box.y.end},
                        boxes.data<int32_t>() + 4 * i);
      labels.data<int64_t>()[i] = i + 1;
      std::fill_n(masks.data<uint8_t>() + i * size.area(), size.area(), i + 1);
    }
    sample.set("boxes", {Kind::kBoxes, boxes});
    sample.set("labels", {Kind::kArray, labels});
    sample.set("masks",
               {.kind = Kind::kMask, .array = masks, .layout = Layout::kCHW, .ragged = true});
    return sample;
  }

 private:
  bool with_objects_;
};

Batch only_batch(bool with_objects, const std::vector<Op>& ops, int64_t seed, int threads = 2) {
  Loader loader(std::make_shared<Scenes>(with_objects), ops,
                {.batch_size = kSamples, .seed = seed, .threads = threads});
  return std::move(*loader.begin());
}

TEST(Operators, ViewsChoicesAndMixingDoNotDependOnThreads) {
  const std::vector<Op> view{
      Op("RandomResizedCrop", {{"size", 21}}),
      Op::random_choice({{Op("RandAugment")}, {Op("TimmRandAugment")}, {}}, {2, 2, 1}),
      Op::random_apply(
          {Op("ColorJitter", {{"hue", 0.2}}), Op("GaussianBlur", {{"kernel_size", 9}})})};
  const Dict mixing{{"num_classes", 3}, {"partner", "mirror"}};
  const std::vector<Op> ops{Op::views({{"a", view}, {"b", view}}), Op("ToTensor"),
                            Op("RandomErasing", {{"value", "random"}}),
                            Op::random_choice({{Op("MixUp", mixing)}, {Op("CutMix", mixing)}})};
  for (int seed = 0; seed < 8; ++seed) {
    const Batch batch = only_batch(false, ops, seed);
    EXPECT_EQ(batch["b"].array.shape(), (Shape{kSamples, 3, 21, 21}));
    EXPECT_FALSE(same_bytes(batch["a"].array, batch["b"].array));
    EXPECT_TRUE(same_bytes(batch["a"].array, only_batch(false, ops, seed, 1)["a"].array));
    const float* shares = batch["label"].array.data<float>();
    EXPECT_NEAR(std::accumulate(shares, shares + int64_t{3} * kSamples, 0.0), kSamples, 1e-4);
  }
}

TEST(Operators, MasksKeepTheirLabelsThroughCropsAndPadding) {
  const std::vector<Op> ops{Op("RandomPhotometricDistort"), Op("RandomIoUCrop"),
                            Op("RandomHorizontalFlip"), Op("SanitizeBoundingBoxes"),
                            Op("PadBatch", {{"multiple", 8}})};
  int64_t objects = 0;
  for (int seed = 0; seed < 8; ++seed) {
    const Batch batch = only_batch(true, ops, seed);
    const Array& masks = batch["masks"].array;
    const Array& labels = batch["labels"].array;
    ASSERT_EQ(labels.shape(), (Shape{kSamples, masks.shape()[1]}));
    for (int64_t i = 0; i < labels.size(); ++i) {
      EXPECT_EQ(masks.data<uint8_t>()[i * masks.shape()[2] * masks.shape()[3]],
                labels.data<int64_t>()[i]);
      objects += labels.data<int64_t>()[i] > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(objects, 100);
}

TEST(Operators, ASampleWithBoxesGetsAnAnchor) {
  const Batch batch = only_batch(
      true, {Op("Resize", {{"size", List{300, 300}}}), Op("MatchAnchors", {{"anchors", "ssd300"}})},
      0);
  ASSERT_EQ(batch["labels"].array.shape(), (Shape{kSamples, 8732}));
  for (int64_t i = 0; i < kSamples; ++i) {
    const std::span labels(batch["labels"].array.data<int64_t>() + i * 8732, 8732);
    EXPECT_EQ(std::ranges::max(labels) > 0, i % 7 > 0);
  }
}

TEST(CpuBackend, MovesAStackOfMasksAsTheReferenceDoes) {
  for_seeds_and_targets(50, [](Dice& dice) {
    const Size size = dice.size(40);
    const int planes = dice.between(1, 11);
    Chain chain(Array(DType::kUint8, {planes, size.height, size.width},
                      random_image(dice, size, planes).memory()),
                Layout::kCHW);
    Warp warp = random_warp(dice, chain.type());
    warp.fill.resize(1);
    chain.append(warp);
    chain.append(random_resample(dice, dice.size(40)));
    cpu::CpuBackend fast;
    reference::ReferenceBackend plain;
    EXPECT_TRUE(same_bytes(run(fast, chain), run(plain, chain)));
  });
}

}  // namespace
}  // namespace feedline::test
