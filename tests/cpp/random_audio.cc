#include "random_audio.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace feedline::test {
namespace {

audio::Chain random_clip(Dice& dice) {
  const int64_t length = dice.side(700);
  const Array clip(DType::kFloat32, dice.one_in(2) ? Shape{length} : Shape{2, length});
  std::ranges::copy(random_values(dice, clip.size()), clip.data<float>());
  return audio::Chain(clip);
}

audio::Interval random_stretch(Dice& dice, int64_t extent, int beyond) {
  const int begin = dice.between(-beyond, static_cast<int>(extent) - 1 + beyond);
  return {begin, dice.between(begin + 1, static_cast<int>(extent) + beyond)};
}

audio::Primitive random_primitive(Dice& dice, const audio::Extents& form) {
  using audio::PadMode;
  const int from = dice.between(1, 12);
  const int to = dice.between(1, 12);
  switch (dice.between(0, 8)) {
    case 0:
      return audio::Resample{from / std::gcd(from, to), to / std::gcd(from, to),
                             dice.between(1, 9)};
    case 1:
      return audio::Scale{1.5F, 0.25F, dice.pick({1.0F, INFINITY})};
    case 2:
      return audio::Emphasis{0.5F};
    case 3:
      return audio::Noise{static_cast<uint64_t>(from), 0.1};
    case 4:
      return audio::Logarithm{3, 0.5F, dice.pick({0.0F, 0.25F})};
    case 5:
      return audio::LimitRange{1};
    case 6:
      return audio::Mask{
          {{dice.between(-1, static_cast<int>(form.planes) - 1), random_stretch(dice, form.rows, 0),
            random_stretch(dice, form.length, 0)}},
          dice.one_in(2) ? std::nullopt : std::optional(7.0F)};
    default:
      return audio::Slice{
          random_stretch(dice, form.length, dice.pick({0, 0, 20, 900})),
          dice.pick({PadMode::kConstant, PadMode::kEdge, PadMode::kReflect, PadMode::kWrap}), 0.5F};
  }
}

}  // namespace

std::vector<float> random_values(Dice& dice, int64_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(dice.between(-1000, 1000)) / 1000;
  return values;
}

audio::Project random_projection(Dice& dice, int64_t rows) {
  std::vector<audio::Band> bands(dice.between(1, 9));
  for (audio::Band& band : bands) {
    const audio::Interval part = random_stretch(dice, rows, 0);
    band = {part.begin, random_values(dice, part.length())};
    band.weights.front() = 2;
  }
  return {std::make_shared<const std::vector<audio::Band>>(std::move(bands))};
}

audio::Chain random_audio_chain(Dice& dice) {
  audio::Chain chain = random_clip(dice);
  const auto add_steps = [&] {
    for (int steps = dice.between(0, 3); steps > 0 && chain.extents().length < 3000; --steps) {
      chain.append(random_primitive(dice, chain.extents()));
    }
  };
  add_steps();
  const int size = dice.between(2, 100);
  if (dice.one_in(3) || size > chain.extents().length) return chain;
  std::vector<float> window = random_values(dice, size);
  for (float& weight : window) weight /= std::sqrt(static_cast<float>(size));
  chain.append(audio::Spectrum{std::make_shared<const std::vector<float>>(std::move(window)),
                               dice.between(size / 2, 120), dice.pick({1.0F, 2.0F, 1.5F})});
  if (dice.one_in(2)) add_steps();
  if (dice.one_in(2)) chain.append(random_projection(dice, chain.extents().rows));
  add_steps();
  return chain;
}

}  // namespace feedline::test
