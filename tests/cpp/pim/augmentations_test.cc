// Compares the programs that filter, recolour, warp and erase with the reference back end.

#include <iostream>

#include "chains.h"
#include "executors/pim/host/lowering/lower.h"
#include "ops/image/adjustments.h"
#include "plan/plan.h"
#include "random_primitives.h"

namespace feedline::test {
namespace {

/// Returns a random image, which is sometimes wider than the programs' buffers.
Chain some_pixels(Dice& dice, int channels) {
  const Size size = dice.one_in(8) ? Size{dice.side(4), dice.between(380, 2200)} : dice.size(50);
  return random_pixels(dice, size, channels);
}

/// A crop afterwards makes the step work on a window.
void expect_same_whole_or_cropped(Dice& dice, Chain chain, const Primitive& primitive) {
  chain.append(primitive);
  if (dice.one_in(2)) chain.append(Copy{dice.window(chain.type().size)});
  expect_reference_bytes_on_dpu(chain);
}

bool is_refused(const Primitive& primitive, Size size = {300, 300}) {
  Chain chain(make_image(size, 1), Layout::kHWC);
  chain.append(primitive);
  return programs_of(chain).empty();
}

TEST(PimAugmentations, BlurMatchesTheReference) {
  for_seeds(60, [](Dice& dice) {
    const auto weights = [&] {
      const int reach = dice.one_in(10) ? 64 : dice.between(0, dice.pick({3, 12}));
      return gaussian_weights(2 * reach + 1, dice.between(1, 200) / 10.0);
    };
    expect_same_whole_or_cropped(dice, some_pixels(dice, dice.between(1, 4)),
                                 Blur{weights(), weights()});
  });
  EXPECT_TRUE(is_refused(Blur{{}, gaussian_weights(131, 20)}));
  EXPECT_TRUE(is_refused(Blur{{-9000}, {}}));
}

TEST(PimAugmentations, MorphologyMatchesTheReference) {
  for_seeds(80, [](Dice& dice) {
    const Size box{dice.side(9), dice.one_in(10) ? 129 : dice.side(20)};
    expect_same_whole_or_cropped(dice, some_pixels(dice, dice.between(1, 4)),
                                 Morphology{box, dice.one_in(2)});
  });
  EXPECT_TRUE(is_refused(Morphology{{3, 130}}));
}

TEST(PimAugmentations, BlendMatchesTheReference) {
  for_seeds(120, [](Dice& dice) {
    using enum Blend::Base;
    const Blend::Base base = dice.pick({kBlack, kMeanGray, kGray, kSmooth});
    const int most = dice.pick({2, 2, Blend::kMaxFactor}) << Blend::kBits;
    expect_same_whole_or_cropped(dice, some_pixels(dice, base == kGray ? 3 : dice.pick({1, 3})),
                                 Blend{base, dice.one_in(10) ? most : dice.between(0, most)});
  });
}

TEST(PimAugmentations, HueMatchesTheReference) {
  for_seeds(50, [](Dice& dice) {
    const int turn = dice.one_in(5) ? dice.pick({-16384, 0, 16384}) : dice.between(-16384, 16384);
    expect_same_whole_or_cropped(dice, some_pixels(dice, 3), Hue{static_cast<int16_t>(turn)});
  });
}

TEST(PimAugmentations, LevelsMatchTheReference) {
  for_seeds(50, [](Dice& dice) {
    expect_same_whole_or_cropped(dice, some_pixels(dice, dice.between(1, 4)),
                                 dice.pick({Levels::kEqualize, Levels::kStretch}));
  });
  EXPECT_TRUE(is_refused(Levels::kEqualize, {2049, 4096}));
}

TEST(PimAugmentations, ChannelsAndErasuresMatchTheReference) {
  for_seeds(25, [](Dice& dice) {
    expect_same_whole_or_cropped(dice, some_pixels(dice, dice.pick({1, 3, 3})),
                                 Gray{dice.pick({1, 3})});
    const Chain chain = some_pixels(dice, dice.between(1, 4));
    PickChannels pick{std::vector<int>(dice.between(1, 4))};
    for (int& source : pick.sources) source = dice.between(0, chain.type().channels - 1);
    expect_same_whole_or_cropped(dice, chain, pick);
    expect_same_whole_or_cropped(dice, chain, random_erase(dice, chain.type()));
  });
  EXPECT_TRUE(is_refused(PickChannels{{0, 0, 0, 0, 0}}));
}

TEST(PimAugmentations, WarpMatchesTheReference) {
  for_seeds(250, [](Dice& dice) {
    const Chain chain = random_pixels(dice, dice.size(dice.pick({4, 40, 150})), dice.between(1, 4));
    Warp warp = random_warp(dice, chain.type());
    const double spread = dice.pick({0.1, 1.0, 3.0});
    const auto up_to = [&](double most) { return most * dice.between(-1000, 1000) / 1000; };
    warp.to_input = {1 + up_to(spread),
                     up_to(spread),
                     up_to(40 * spread),
                     up_to(spread),
                     1 + up_to(spread),
                     up_to(40 * spread),
                     0,
                     0,
                     1};
    expect_same_whole_or_cropped(dice, chain, warp);
  });
  EXPECT_TRUE(is_refused(Warp{{9, 9}, {1, 0, 0, 0, 1, 0, 0.01, 0, 1}}));
  EXPECT_TRUE(is_refused(Warp{{9, 9}, {1, 0, 40000, 0, 1, 0, 0, 0, 1}}));
  EXPECT_TRUE(is_refused(Warp{{9, 9}, {10, 10, 0, -10, 10, 0, 0, 0, 1}}));
}

TEST(PimAugmentations, KeepTheDpuBusyForAboutThePredictedTime) {
  const Size size{224, 224};
  const Matrix turn{0.94, 0.34, -31, -0.34, 0.94, 45, 0, 0, 1};
  const int32_t factor = 80000;
  using enum Blend::Base;
  for (const Primitive& primitive : std::vector<Primitive>{
           Blur{gaussian_weights(5, 1), gaussian_weights(5, 1)},
           Blur{gaussian_weights(23, 4), gaussian_weights(23, 4)}, Morphology{{3, 3}},
           Morphology{{9, 9}}, Blend{kBlack, factor}, Blend{kMeanGray, factor},
           Blend{kGray, factor}, Blend{kSmooth, factor}, Hue{3000}, Gray{1}, Levels::kEqualize,
           PickChannels{{2, 1, 0}}, Erase{Rect::at(50, 50, {90, 90})},
           Warp{size, turn, Filter::kNearest}, Warp{size, turn},
           Warp{size, turn, Filter::kBicubic}}) {
    Dice dice(0);
    Chain chain = random_pixels(dice, size, 3);
    chain.append(primitive);
    const auto task = pim::lower(chain, Array(DType::kUint8, chain.shape()), nullptr);
    if (!task) FAIL() << describe_plan(chain);
    const pim::Counters counters = run_task(*task, Engine::kSimulated);
    const auto cycles = static_cast<double>(counters.cycles);
    std::cout << primitive_name(primitive) << ": " << cycles / static_cast<double>(size.area())
              << " cycles a pixel; " << describe(counters) << "\n";
    EXPECT_NEAR(task->passes[0].predicted_cycles, cycles, cycles / 3) << describe_plan(chain);
    EXPECT_TRUE(counters.issue_use() > 0.85 || counters.dma_cycles > counters.cycles * 3 / 4)
        << describe_plan(chain);
  }
}

}  // namespace
}  // namespace feedline::test
