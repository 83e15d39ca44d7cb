#include "random_primitives.h"

#include "ops/image/adjustments.h"

namespace feedline::test {
namespace {

Border random_border(Dice& dice) {
  return dice.pick({Border::kConstant, Border::kEdge, Border::kReflect, Border::kSymmetric});
}

Fill random_fill(Dice& dice, const ImageType& type) {
  Fill fill(dice.pick({0, 1, type.channels}));
  for (double& value : fill) value = dice.between(0, 255);
  return fill;
}

double up_to(Dice& dice, double most) { return most * dice.between(-1000, 1000) / 1000; }

Copy random_copy(Dice& dice, const ImageType& type) {
  Copy copy{dice.window(type.size), dice.one_in(3), dice.one_in(3)};
  if (dice.one_in(2)) return copy;
  copy.region = Rect::at(dice.between(-30, type.size.height), dice.between(-30, type.size.width),
                         dice.size(70));
  copy.border = random_border(dice);
  copy.fill = random_fill(dice, type);
  return copy;
}

Blend random_blend(Dice& dice, int channels) {
  using enum Blend::Base;
  Blend::Base base = dice.pick({kBlack, kMeanGray, kGray, kSmooth});
  if (channels != 3 && (base == kGray || (base == kMeanGray && channels != 1))) base = kSmooth;
  return {base, dice.between(0, dice.pick({2, 2, Blend::kMaxFactor}) << Blend::kBits)};
}

Blur random_blur(Dice& dice) {
  const auto weights = [&] {
    return gaussian_weights(2 * dice.between(0, dice.pick({5, 40})) + 1,
                            dice.between(1, dice.pick({20, 400})) / 10.0);
  };
  return {weights(), weights()};
}

Lookup random_lookup(Dice& dice) {
  Lookup lookup{std::vector<uint8_t>(256)};
  for (uint8_t& entry : lookup.table) entry = dice.between(0, 255);
  return lookup;
}

}  // namespace

Warp random_warp(Dice& dice, const ImageType& type) {
  const double spread = dice.pick({0.2, 1.0, 1.0, 10.0, 1e5});
  const double tilt = dice.pick({0.0, 0.0, 0.003, 0.2});
  Warp warp{
      dice.size(70),
      {1 + up_to(dice, spread), up_to(dice, spread), up_to(dice, 40 * spread), up_to(dice, spread),
       1 + up_to(dice, spread), up_to(dice, 40 * spread), up_to(dice, tilt), up_to(dice, tilt), 1},
      dice.pick({Filter::kNearest, Filter::kBilinear, Filter::kBicubic}),
      random_border(dice),
      random_fill(dice, type)};
  if (dice.one_in(2)) warp.to_input[1] = warp.to_input[3] = 0;
  return warp;
}

Erase random_erase(Dice& dice, const ImageType& type) {
  Erase erase{dice.window(type.size), random_fill(dice, type)};
  if (type.dtype >= DType::kFloat16 && dice.one_in(2)) erase.noise = dice.between(0, 1000);
  return erase;
}

Primitive random_augmentation(Dice& dice, const ImageType& type) {
  const bool bytes = type.dtype == DType::kUint8;
  const int kind = dice.between(0, 11);
  if (kind == 0) return random_blur(dice);
  if (kind == 1) return Morphology{dice.size(dice.pick({5, 20})), dice.one_in(2)};
  if (kind == 2) return random_erase(dice, type);
  if (kind == 3 && bytes) return random_lookup(dice);
  if (kind == 4 && bytes) return dice.pick({Levels::kEqualize, Levels::kStretch});
  if (kind == 5 && type.channels == 3) return Hue{static_cast<int16_t>(up_to(dice, 1 << 14))};
  if (kind == 6 && (type.channels == 1 || type.channels == 3)) return Gray{dice.pick({1, 3})};
  if (kind == 6 || kind == 9) {
    PickChannels pick{std::vector<int>(dice.between(1, 4))};
    for (int& source : pick.sources) source = dice.between(0, type.channels - 1);
    return pick;
  }
  if (kind == 7 || kind == 8) return random_blend(dice, type.channels);
  return random_warp(dice, type);
}

Resample random_resample(Dice& dice, Size size) {
  return {size,
          dice.pick({Filter::kNearest, Filter::kBilinear, Filter::kBicubic, Filter::kLanczos}),
          !dice.one_in(4)};
}

Normalize random_normalize(Dice& dice, int channels) {
  Normalize normalize;
  for (int c = 0; c < channels; ++c) {
    normalize.mean.push_back(static_cast<float>(dice.between(-999, 999)) / 1000);
    normalize.deviation.push_back(static_cast<float>(dice.between(1, 2000)) / 1000);
  }
  return normalize;
}

void append_random_primitive(Dice& dice, Chain& chain) {
  const int kind = dice.between(0, 12);
  if (kind > 9) {
    chain.append(random_augmentation(dice, chain.type()));
  } else if (kind < 4) {
    chain.append(random_copy(dice, chain.type()));
  } else if (kind < 7) {
    chain.append(random_resample(dice, dice.size(70)));
  } else if (kind == 7) {
    chain.append(Transpose{});
  } else if (chain.type().dtype >= DType::kFloat16 && !dice.one_in(4)) {
    chain.append(random_normalize(dice, chain.type().channels));
  } else {
    chain.append(
        Convert{dice.pick({DType::kFloat32, DType::kFloat16, DType::kBfloat16, DType::kUint8}),
                !dice.one_in(5)});
  }
}

}  // namespace feedline::test
