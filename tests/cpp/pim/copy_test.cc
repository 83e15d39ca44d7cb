// Compares the programs that only move or replace values with the reference back end.

#include "chains.h"
#include "random_primitives.h"

namespace feedline::test {
namespace {

using Programs = std::vector<std::string_view>;

/// Returns a random image, which is sometimes wider than the programs' buffers.
Chain small_or_wide_pixels(Dice& dice) {
  const Size size = dice.one_in(6) ? Size{dice.side(5), dice.between(500, 2500)} : dice.size(70);
  return random_pixels(dice, size, dice.between(1, 4));
}

TEST(PimCopy, CropsPadsAndFlipsAsTheReferenceDoes) {
  for_seeds(300, [](Dice& dice) {
    Chain chain = small_or_wide_pixels(dice);
    const auto [size, channels, dtype] = chain.type();
    Copy copy{dice.window(size), dice.one_in(2), dice.one_in(2)};
    if (!dice.one_in(4)) {
      const int reach = dice.pick({3, 40, 40, 1500});
      const int left = dice.between(-reach, size.width + 3);
      copy.region = Rect::at(dice.between(-20, size.height + 3), left,
                             {dice.side(40), dice.side(size.width + 2 * reach)});
      copy.border =
          dice.pick({Border::kConstant, Border::kEdge, Border::kReflect, Border::kSymmetric});
      copy.fill.resize(dice.pick({0, 1, channels}));
      for (double& value : copy.fill) value = dice.between(0, 255);
    }
    chain.append(copy);
    if (dice.one_in(3)) chain.append(Copy{dice.window(chain.type().size), dice.one_in(2)});
    expect_reference_bytes_on_dpu(chain);
  });
}

TEST(PimTranspose, MatchesTheReference) {
  for_seeds(40, [](Dice& dice) {
    Chain chain = random_pixels(dice, dice.size(dice.pick({60, 200})), dice.between(1, 4));
    chain.append(Transpose{});
    if (dice.one_in(3)) chain.append(Copy{dice.window(chain.type().size), dice.one_in(2)});
    expect_reference_bytes_on_dpu(chain);
  });
}

TEST(PimTable, ConvertsAndNormalizesAsTheReferenceDoes) {
  for_seeds(100, [](Dice& dice) {
    Chain chain = small_or_wide_pixels(dice);
    const DType dtype = dice.pick({DType::kFloat32, DType::kFloat32, DType::kFloat16,
                                   DType::kBfloat16, DType::kUint16, DType::kUint8});
    chain.append(Convert{dtype, !dice.one_in(5)});
    if (dtype >= DType::kFloat16 && !dice.one_in(4)) {
      chain.append(random_normalize(dice, chain.type().channels));
    }
    EXPECT_EQ(programs_of(chain), Programs{"table"});
    if (dice.one_in(3)) chain.append(Copy{dice.window(chain.type().size), false, dice.one_in(2)});
    expect_reference_bytes_on_dpu(chain);
  });
}

TEST(PimTable, LooksUpAsTheReferenceDoes) {
  for_seeds(30, [](Dice& dice) {
    Chain chain = small_or_wide_pixels(dice);
    std::vector<uint8_t> table(256);
    std::ranges::generate(table, [&] { return dice.between(0, 255); });
    chain.append(Lookup{table});
    expect_reference_bytes_on_dpu(chain);
  });
}

}  // namespace
}  // namespace feedline::test
