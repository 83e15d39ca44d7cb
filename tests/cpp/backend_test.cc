// Compares the CPU back end's images with the reference, on every vector target.

#include <hwy/targets.h>

#include <cstdlib>
#include <iostream>
#include <set>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "pipeline/pipeline.h"
#include "plan/warp_map.h"
#include "random_primitives.h"

namespace feedline::test {
namespace {

void expect_reference_bytes(const Chain& chain) {
  static cpu::CpuBackend fast;  // Reused by all cases, to expose stale scratch memory.
  reference::ReferenceBackend plain;
  EXPECT_TRUE(same_bytes(run(fast, chain), run(plain, chain))) << describe_plan(chain);
}

Chain random_origin(Dice& dice) {
  const Size size = dice.size(90);
  if (dice.one_in(3)) {
    const Array image = random_image(dice, size, dice.pick({1, 3, 3}));
    const Array file = jpeg::encode(image, random_jpeg_options(dice));
    return {file, read_image_header(file.bytes()), dice.pick({1, 2, 3, 3, 3, 4}), DType::kUint8};
  }
  const int channels = dice.pick({1, 2, 3, 3, 3, 4, 5});
  const Array image =
      random_image(dice, size, channels, dice.one_in(10) ? DType::kUint16 : DType::kUint8);
  if (!dice.one_in(3)) return {image, Layout::kHWC};
  return {Array(image.dtype(), {channels, size.height, size.width}, image.memory()), Layout::kCHW};
}

TEST(CpuBackend, RunsOnTheTargetUnderTest) {
  std::set<std::string_view> targets;
  for_seeds_and_targets(1, [&](Dice&) { targets.insert(cpu::vector_target()); });
  std::set<std::string_view> expected;
  for (int64_t left = targets_under_test(); left != 0; left &= left - 1) {
    const int64_t target = left & -left;
    expected.insert(target == HWY_AVX3_DL ? "AVX-512" : hwy::TargetName(target));
  }
  EXPECT_EQ(targets, expected);
}

TEST(CpuBackend, RunsOnAvx2IfTheAvx512TargetIsTurnedOff) {
  if ((targets_under_test() & HWY_AVX3_DL) == 0) GTEST_SKIP() << "this processor lacks AVX-512";
  // The variable is read once, so this needs a new process.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto report_target = [] {
    setenv("FEEDLINE_AVX512", "0", 1);
    std::cerr << cpu::vector_target();
    std::_Exit(0);
  };
  EXPECT_EXIT(report_target(), testing::ExitedWithCode(0), "^AVX2$");
}

TEST(CpuBackend, MatchesTheReferenceOnRandomChains) {
  for_seeds_and_targets(1000, [](Dice& dice) {
    Chain chain = random_origin(dice);
    for (int steps = dice.between(0, 6); steps > 0; --steps) append_random_primitive(dice, chain);
    chain.set_layout(dice.pick({Layout::kHWC, Layout::kCHW}));
    expect_reference_bytes(chain);
  });
}

TEST(CpuBackend, MatchesTheReferenceOnRandomAugmentations) {
  for_seeds_and_targets(600, [](Dice& dice) {
    Chain chain(random_image(dice, dice.size(70), dice.pick({1, 2, 3, 3, 3, 4})), Layout::kHWC);
    for (int steps = dice.between(1, 2); steps > 0; --steps) {
      chain.append(random_augmentation(dice, chain.type()));
    }
    if (dice.one_in(2)) chain.append(Copy{dice.window(chain.type().size)});
    expect_reference_bytes(chain);
  });
}

TEST(CpuBackend, WarpsTheLargestImagesAsTheReferenceDoes) {
  for_seeds_and_targets(12, [](Dice& dice) {
    const Size size = dice.one_in(2) ? Size{kMaxWarpSide, 2} : Size{2, kMaxWarpSide};
    Chain chain(random_image(dice, size, 1), Layout::kHWC);
    Warp warp = random_warp(dice, chain.type());
    warp.size = size;
    chain.append(warp);
    expect_reference_bytes(chain);
  });
}

TEST(CpuBackend, ErasesFloatsAsTheReferenceDoes) {
  for_seeds_and_targets(100, [](Dice& dice) {
    Chain chain(random_image(dice, dice.size(40), dice.between(1, 4)), Layout::kHWC);
    chain.append(
        Convert{dice.pick({DType::kFloat16, DType::kBfloat16, DType::kFloat32, DType::kFloat64})});
    for (int count = dice.between(1, 2); count > 0; --count)
      chain.append(random_erase(dice, chain.type()));
    chain.set_layout(dice.pick({Layout::kHWC, Layout::kCHW}));
    expect_reference_bytes(chain);
  });
}

TEST(CpuBackend, MixesAsTheReferenceDoes) {
  for_seeds_and_targets(60, [](Dice& dice) {
    Chain chain(random_image(dice, {dice.between(1, 5), dice.side(5000)}, 1), Layout::kHWC);
    chain.append(Convert{dice.pick({DType::kFloat16, DType::kBfloat16, DType::kFloat32})});
    chain.append(random_normalize(dice, 1));
    cpu::CpuBackend fast;
    const Array actual = run(fast, chain);
    const Array expected = actual.clone();
    const float own = static_cast<float>(dice.between(0, 1000)) / 1000;
    const Partner partner = dice.pick({Partner::kPrevious, Partner::kMirror});
    fast.mix(actual, partner, own, 1 - own);
    reference::ReferenceBackend().mix(expected, partner, own, 1 - own);
    EXPECT_TRUE(same_bytes(actual, expected));
  });
}

TEST(CpuBackend, MatchesTheReferenceAtEveryScale) {
  for_seeds_and_targets(200, [](Dice& dice) {
    const int out = dice.side(100);
    const int in = std::max(out * dice.between(1, dice.pick({30, 60, 400})) / 10, 1);
    const bool across = !dice.one_in(3);
    const auto oriented = [&](int length) { return across ? Size{3, length} : Size{length, 3}; };
    Chain chain(random_image(dice, oriented(in), 1), Layout::kHWC);
    chain.append(random_resample(dice, oriented(out)));
    if (dice.one_in(2)) chain.append(Copy{dice.window(chain.type().size)});
    expect_reference_bytes(chain);
  });
}

TEST(CpuBackend, NormalizesEveryByteAsTheReferenceDoes) {
  // Large enough for the stores that bypass the cache.
  const Array ramp = make_image({48, 256}, 3);
  for (int64_t i = 0; i < ramp.size(); ++i) ramp.data<uint8_t>()[i] = i / 3 % 256;
  for_seeds_and_targets(12, [&](Dice& dice) {
    Chain chain(ramp, Layout::kHWC);
    chain.append(Convert{DType::kFloat32});
    if (!dice.one_in(4)) chain.append(random_normalize(dice, 3));
    chain.set_layout(Layout::kCHW);
    expect_reference_bytes(chain);
  });
}

Op random_geometric_op(Dice& dice) {
  const Value size = List{dice.side(48), dice.side(48)};
  const Value filter = dice.pick({"nearest", "bilinear", "bicubic", "lanczos"});
  const Value mode = dice.pick({"constant", "edge", "reflect", "symmetric"});
  switch (dice.between(0, 7)) {
    case 0:
      return Op("Resize", {{"size", size}, {"interpolation", filter}});
    case 1:
      return Op("Resize", {{"size", dice.side(20)}, {"max_size", 80}, {"interpolation", filter}});
    case 2:
      return Op("CenterCrop", {{"size", size}});
    case 3:
      return Op("RandomCrop", {{"size", size}, {"pad_if_needed", true}, {"padding_mode", mode}});
    case 4:
      return Op("RandomResizedCrop", {{"size", size}, {"interpolation", filter}});
    case 5:
      return Op("Pad", {{"padding", size}, {"fill", 7}, {"padding_mode", mode}});
    default:
      return Op(dice.pick({"RandomHorizontalFlip", "RandomVerticalFlip"}));
  }
}

class NoSamples final : public Source {
  int64_t size() const override { return 0; }
  Sample read(int64_t /*index*/) const override { return {}; }
};

TEST(CpuBackend, MatchesTheReferenceOnRandomOperatorLists) {
  for_seeds_and_targets(300, [](Dice& dice) {
    std::vector<Op> ops{Op("DecodeImage")};
    for (int count = dice.between(0, 4); count > 0; --count)
      ops.push_back(random_geometric_op(dice));
    if (!dice.one_in(4)) {
      ops.push_back(Op("ToTensor", {{"dtype", dice.pick({"float16", "bfloat16", "float32"})},
                                    {"layout", dice.pick({"CHW", "HWC"})}}));
      ops.push_back(Op("Normalize", {{"mean", List{0.4, 0.5, 0.6}}, {"std", 0.25}}));
      if (dice.one_in(3)) ops.push_back(random_geometric_op(dice));
    }
    const Array file =
        jpeg::encode(random_image(dice, dice.size(80), 3), random_jpeg_options(dice));
    reference::ReferenceBackend unused;
    const Pipeline pipeline(std::make_shared<NoSamples>(), ops);
    const DrawKey key{.seed = static_cast<uint64_t>(dice.between(0, 99))};
    expect_reference_bytes(
        pipeline.apply({{"image", {Kind::kBytes, file}}}, key, unused)["image"].ensure_chain());
  });
}

TEST(Planner, AsksOnlyForTheWindowThatTheResultNeeds) {
  Chain chain(make_image({400, 600}, 3), Layout::kHWC);
  chain.append(Resample{{200, 300}});
  chain.append(Convert{});
  chain.append(Copy{.region = Rect::at(50, 100, {100, 100}), .flip_x = true});
  const Plan plan = make_plan(chain);
  // Halving with the bilinear filter reads one more pixel on each side.
  EXPECT_EQ(plan.window, (Rect{{99, 301}, {199, 401}}));
  EXPECT_EQ(plan.stages.size(), 1);
  EXPECT_EQ(plan.fused_steps, 3);
  EXPECT_TRUE(plan.flip_x);
}

}  // namespace
}  // namespace feedline::test
