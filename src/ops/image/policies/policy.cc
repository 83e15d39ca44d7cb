#include "ops/image/policies/policy.h"

#include <cmath>

#include "ops/image/adjustments.h"

namespace feedline {
namespace {

using enum Effect;

std::optional<Matrix> map_for(Effect effect, double amount, Size size) {
  if (effect == kShearX) return affine_map(1, amount, 0, 1, {}, {});
  if (effect == kShearY) return affine_map(1, 0, amount, 1, {}, {});
  if (effect == kTranslateX) return affine_map(1, 0, 0, 1, {amount, 0}, {});
  if (effect == kTranslateY) return affine_map(1, 0, 0, 1, {0, amount}, {});
  if (effect == kRotate) return rotation_map(amount, Point::centre_of(size));
  return std::nullopt;
}

void change_values(Chain& chain, Effect effect, double amount) {
  if (effect == kBrightness) adjust(chain, Blend::Base::kBlack, amount);
  if (effect == kColor) adjust(chain, Blend::Base::kGray, amount);
  if (effect == kContrast) adjust(chain, Blend::Base::kMeanGray, amount);
  if (effect == kSharpness) adjust(chain, Blend::Base::kSmooth, amount);
  if (effect == kPosterize) chain.append(posterizing(std::clamp(static_cast<int>(amount), 0, 8)));
  if (effect == kSolarize) chain.append(solarizing(amount));
  if (effect == kSolarizeAdd) chain.append(solarize_adding(static_cast<int>(amount)));
  if (effect == kInvert) chain.append(solarizing(0));
  if (effect == kAutoContrast) chain.append(Levels::kStretch);
  if (effect == kEqualize) chain.append(Levels::kEqualize);
  if (effect == kBlur) {
    const auto weights = gaussian_weights(2 * static_cast<int>(std::ceil(3 * amount)) + 1, amount);
    chain.append(Blur{weights, weights});
  }
}

}  // namespace

Parameter PolicyOperator::fill_parameter(Value default_value) {
  return Fills::parameter(std::move(default_value),
                          "The value for pixels outside the image, from 0 to 255, as for `Pad`. A "
                          "mask gets 0 unless a dict names it.");
}

void PolicyOperator::draw_and_warp(const Targets& targets, Size size, Random& random) const {
  Targets images;
  for (const Target& target : targets) {
    if (target.lazy.field.kind == Kind::kMask) continue;
    require_uint8(target);
    require_gray_or_rgb(target);
    images.push_back(target);
  }
  for (const auto [effect, amount] : choose(size, random)) {
    if (const auto map = map_for(effect, amount, size)) {
      warp(targets, size, *map, random);
    } else {
      for (const Target& image : images) change_values(image.chain(), effect, amount);
    }
  }
}

}  // namespace feedline
