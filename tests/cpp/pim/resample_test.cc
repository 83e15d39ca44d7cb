#include <cmath>
#include <numeric>

#include "chains.h"
#include "executors/pim/host/lowering/lower.h"
#include "plan/resample_axis.h"
#include "random_primitives.h"

namespace feedline::test {
namespace {

using Programs = std::vector<std::string_view>;

TEST(PimResample, MatchesTheReferenceWithEveryFilter) {
  for_seeds(200, [](Dice& dice) {
    Chain chain = random_pixels(dice, dice.size(70), dice.between(1, 4));
    Resample resample = random_resample(dice, dice.size(70));
    if (dice.one_in(3)) resample.filter = Filter::kBilinear;
    if (dice.one_in(6)) resample.trim_y = resample.trim_x = {0.25, 0.5};
    chain.append(resample);
    chain.append(Copy{dice.one_in(2) ? dice.window(resample.size) : Rect::of(resample.size),
                      dice.one_in(2), dice.one_in(2)});
    EXPECT_EQ(programs_of(chain), Programs{"resample"});
    expect_reference_bytes_on_dpu(chain);
  });
}

TEST(PimResample, MatchesTheReferenceAtEveryScale) {
  for_seeds(150, [](Dice& dice) {
    const int out = dice.side(dice.pick({40, 700}));
    const int in = std::max(out * dice.between(1, dice.pick({30, 60, 360})) / 10, 1);
    const bool across = !dice.one_in(3);
    const auto oriented = [&](int length) {
      return across ? Size{2, length} : Size{length, out < 40 ? 70 : 3};
    };
    Chain chain = random_pixels(dice, oriented(in), dice.pick({1, 3}));
    chain.append(dice.one_in(2) ? Resample{oriented(out)} : random_resample(dice, oriented(out)));
    chain.append(Copy{Rect::of(oriented(out)), dice.one_in(2), dice.one_in(2)});
    expect_reference_bytes_on_dpu(chain);
  });
}

TEST(PimResample, MakesItsOwnWeightsUpToTheLongestSide) {
  for_seeds(12, [](Dice& dice) {
    const int in = FL_BILINEAR_NARROW_EXTENT + dice.between(-1, 1);
    const int out = dice.pick({300, 5000, FL_BILINEAR_NARROW_EXTENT - 2});
    Chain chain = random_pixels(dice, {1, in}, 1);
    chain.append(Resample{{1, out}});
    const auto task = pim::lower(chain, Array(DType::kUint8, chain.shape()), nullptr);
    EXPECT_EQ(task && task->passes[0].parameters.size() < 100, in <= FL_BILINEAR_NARROW_EXTENT);
    expect_reference_bytes_on_dpu(chain);
  });
}

TEST(PimResample, RefusesWhatShrinksTooMuchForItsBuffers) {
  Dice dice(0);
  for (const Size size : {Size{1000, 8}, Size{8, 1000}}) {
    Chain chain = random_pixels(dice, size, 1);
    chain.append(Resample{{8, 8}});
    EXPECT_EQ(programs_of(chain), Programs{});
  }
}

TEST(PimResample, BilinearWeightsAreTheRoundedRunningSumsOfTheExactOnes) {
  for_seeds(3000, [](Dice& dice) {
    const int in = dice.side(dice.pick({50, 5000, kMaxSide}));
    const int out = std::max(dice.side(dice.pick({50, 5000, kMaxSide})), in / 2000);
    const ResampleAxis axis({.antialias = !dice.one_in(4)}, in, {}, out);
    const int at = dice.pick({0, dice.between(0, out - 1), out - 1});
    const Span taps = axis.taps(at);
    std::vector<double> exact(taps.length());
    std::vector<int16_t> fixed(taps.length());
    axis.fixed_weights(at, taps, exact, fixed.data());
    axis.weights(at, exact);
    std::partial_sum(exact.begin(), exact.end(), exact.begin());
    std::partial_sum(fixed.begin(), fixed.end(), fixed.begin());
    for (int k = 0; k < taps.length(); ++k) {
      ASSERT_NEAR(fixed[k], std::ldexp(exact[k], kWeightBits), 0.501) << in << " to " << out;
    }
  });
}

}  // namespace
}  // namespace feedline::test
