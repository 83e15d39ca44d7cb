// timm's RandAugment and AutoAugment. They differ from torchvision's in their effects and their
// scales, and add noise to the magnitude.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/distributions.h"
#include "core/fail.h"
#include "ops/image/policies/policy.h"

namespace feedline {
namespace {

using enum Effect;

/// The effects to draw from.
struct EffectSet {
  std::vector<Effect> effects;
  /// With weights, no effect is drawn twice.
  std::vector<double> weights = {};
  /// Whether the first kColor only ever takes colour away.
  bool desaturates = false;
};

std::optional<EffectSet> named_effect_set(std::string_view name) {
  if (name == "3a") return EffectSet{{kColor, kSolarize, kBlur}, {}, true};
  if (name == "3aw") {
    return EffectSet{
        {kColor, kSolarize, kBlur, kRotate, kShearX, kShearY, kPosterize, kAutoContrast, kColor,
         kSharpness, kContrast, kBrightness, kEqualize, kInvert},
        {6, 6, 6, 3, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1},
        true};
  }
  if (name == "weights") {
    return EffectSet{
        {kRotate, kShearX, kShearY, kTranslateX, kTranslateY, kColor, kSharpness, kAutoContrast,
         kSolarize, kSolarizeAdd, kContrast, kBrightness, kEqualize, kPosterize, kInvert},
        {60, 40, 40, 20, 20, 5, 5, 5, 1, 1, 1, 1, 1, 1, 1}};
  }
  return std::nullopt;
}

/// The settings in a string such as "rand-m9-mstd0.5-inc1".
struct Config {
  double magnitude = 10;
  double deviation = 0;
  double most = 10;
  double count = 2;
  double probability = 0.5;
  double increasing = 0;
  EffectSet effect_set{{kShearX, kShearY, kTranslateX, kTranslateY, kRotate, kBrightness, kColor,
                        kContrast, kSharpness, kPosterize, kSolarize, kAutoContrast, kEqualize,
                        kInvert, kSolarizeAdd}};
};

struct Key {
  std::string_view name;
  double Config::* value;
  double max;
};

// A key must come before any key that is a prefix of it.
constexpr std::array<Key, 6> kKeys{{{"mstd", &Config::deviation, INFINITY},
                                    {"mmax", &Config::most, 100},
                                    {"m", &Config::magnitude, 100},
                                    {"n", &Config::count, 100},
                                    {"p", &Config::probability, 1},
                                    {"inc", &Config::increasing, 1}}};

bool read_number(std::string_view part, Config& config) {
  const auto* key =
      std::ranges::find_if(kKeys, [&](const Key& known) { return part.starts_with(known.name); });
  if (key == kKeys.end()) return false;
  part.remove_prefix(key->name.size());
  double& value = config.*key->value;
  const auto [end, error] = std::from_chars(part.begin(), part.end(), value);
  return error == std::errc() && end == part.end() && std::isfinite(value) && value <= key->max;
}

Config read_config(const Args& args) {
  std::string_view rest = args.text("config");
  if (rest != "rand" && !rest.starts_with("rand-"))
    args.reject("config", R"(like "rand-m9-mstd0.5-inc1")");
  Config config;
  bool has_named_set = false;
  for (size_t dash = rest.find('-'); dash != std::string_view::npos; dash = rest.find('-')) {
    rest.remove_prefix(dash + 1);
    const std::string_view part = rest.substr(0, rest.find('-'));
    if (auto effect_set = part.starts_with('t') ? named_effect_set(part.substr(1)) : std::nullopt) {
      config.effect_set = std::move(*effect_set);
      has_named_set = true;
    } else if (!read_number(part, config)) {
      fail<ConfigError>(
          "TimmRandAugment: cannot read \"{}\" in \"{}\"; the parts are m, mmax and n (up to 100), "
          "mstd, p (up to 1), inc0, inc1, t3a, t3aw and tweights",
          part, args.text("config"));
    }
  }
  if (has_named_set) config.increasing = 1;
  if (config.most == 0) config.most = 10;
  const size_t distinct = config.effect_set.weights.size();
  if (config.count != std::floor(config.count) ||
      (distinct > 0 && config.count > static_cast<double>(distinct))) {
    args.reject("config", "given a whole n, and for a weighted set no more than it has effects");
  }
  return config;
}

// Draws a magnitude, scaled so that the usual maximum is 1.
double draw_level(const Config& config, Random& random) {
  constexpr double kUniformAbove = 100;
  const double magnitude = config.deviation > kUniformAbove
                               ? random.uniform(0, config.magnitude)
                               : config.magnitude + config.deviation * draw_normal(random);
  return std::clamp(magnitude, 0.0, config.most) / 10;
}

double timm_amount(Effect effect, bool increasing, double level, Size size, Random& random) {
  const auto falling = [&](double whole) {
    const double part = std::floor(level * whole);
    return increasing ? whole - part : part;
  };
  switch (effect) {
    case kShearX:
    case kShearY:
      return either_sign(0.3 * level, random);
    case kTranslateX:
    case kTranslateY:
      return either_sign(0.45 * level, random) * (effect == kTranslateX ? size.width : size.height);
    case kRotate:
      return either_sign(30 * level, random);
    case kPosterize:
      return falling(4);
    case kSolarize:
      return falling(256);
    case kSolarizeAdd:
      return std::min(110 * level, 128.0);
    case kBlur:
      return std::min(0.1 + 1.9 * level, 2.0);
    default:
      return increasing ? std::max(1 + either_sign(0.9 * level, random), 0.1) : 0.1 + 1.8 * level;
  }
}

double desaturation(double level) { return std::max(0.5 - level / 2, 0.0); }

class TimmRandAugment final : public PolicyOperator {
 public:
  explicit TimmRandAugment(const Args& args) : PolicyOperator(args), config_(read_config(args)) {}

 private:
  std::vector<Choice> choose(Size size, Random& random) const override {
    const EffectSet& effect_set = config_.effect_set;
    std::vector<double> weights = effect_set.weights;
    std::vector<Choice> choices;
    for (int i = 0; i < static_cast<int>(config_.count); ++i) {
      const size_t entry = weights.empty() ? random.below(std::ssize(effect_set.effects))
                                           : draw_weighted(random, weights);
      if (!weights.empty()) weights[entry] = 0;
      if (!chance(random, config_.probability)) continue;
      const double level = draw_level(config_, random);
      const Effect effect = effect_set.effects[entry];
      const bool desaturates = effect_set.desaturates && entry == 0;
      choices.push_back({effect, desaturates ? desaturation(level)
                                             : timm_amount(effect, config_.increasing != 0, level,
                                                           size, random)});
    }
    return choices;
  }

  Config config_;
};

/// One of timm's named transforms. Some share an effect, and differ in how they scale a magnitude.
struct TimmTransform {
  enum class Scale : uint8_t { kPlain, kIncreasing, kFromFourBits, kDesaturating, kRandomBlur };

  Effect effect;
  Scale scale = Scale::kPlain;

  static TimmTransform read(const Args& args) {
    using enum Scale;
    return args.choice<TimmTransform>("name", {{"AutoContrast", {kAutoContrast}},
                                               {"Brightness", {kBrightness}},
                                               {"Color", {kColor}},
                                               {"Contrast", {kContrast}},
                                               {"Desaturate", {kColor, kDesaturating}},
                                               {"Equalize", {kEqualize}},
                                               {"GaussianBlurRand", {kBlur, kRandomBlur}},
                                               {"Invert", {kInvert}},
                                               {"Posterize", {kPosterize}},
                                               {"PosterizeIncreasing", {kPosterize, kIncreasing}},
                                               {"PosterizeOriginal", {kPosterize, kFromFourBits}},
                                               {"Rotate", {kRotate}},
                                               {"Sharpness", {kSharpness}},
                                               {"ShearX", {kShearX}},
                                               {"ShearY", {kShearY}},
                                               {"Solarize", {kSolarize}},
                                               {"SolarizeAdd", {kSolarizeAdd}},
                                               {"TranslateXRel", {kTranslateX}},
                                               {"TranslateYRel", {kTranslateY}}});
  }

  double amount(double level, Size size, Random& random) const {
    if (scale == Scale::kDesaturating) return desaturation(level);
    // The floor keeps a level of 0 from giving a blur without width.
    if (scale == Scale::kRandomBlur)
      return std::max(0.1 + (2 * level - 0.1) * random.uniform(), 0.01);
    const double usual = timm_amount(effect, scale == Scale::kIncreasing, level, size, random);
    return scale == Scale::kFromFourBits ? 4 + usual : usual;
  }
};

class TimmAutoAugment final : public PolicyOperator {
 public:
  explicit TimmAutoAugment(const Args& args) : PolicyOperator(args) {
    constexpr std::string_view kExpected = "a list of lists of (name, probability, magnitude)";
    const double deviation = args.number("magnitude_std", 0, 100);
    for (const Value& entries : args.list("policy")) {
      if (!entries.is_list()) args.reject("policy", kExpected);
      std::vector<Entry>& sub_policy = policy_.emplace_back();
      for (const Value& entry : entries.as_list()) {
        if (!entry.is_list() || entry.as_list().size() != 3) args.reject("policy", kExpected);
        const List& parts = entry.as_list();
        const Args named(
            "TimmAutoAugment policy",
            Dict{{"name", parts[0]}, {"probability", parts[1]}, {"magnitude", parts[2]}});
        sub_policy.push_back({TimmTransform::read(named),
                              {.magnitude = named.number("magnitude", 0, 10),
                               .deviation = deviation,
                               .probability = named.number("probability", 0, 1)}});
      }
    }
    if (policy_.empty()) args.reject("policy", kExpected);
  }

 private:
  struct Entry {
    TimmTransform transform;
    Config config;
  };

  std::vector<Choice> choose(Size size, Random& random) const override {
    std::vector<Choice> choices;
    for (const auto& [transform, config] : policy_[random.below(std::ssize(policy_))]) {
      if (!chance(random, config.probability)) continue;
      const double level = draw_level(config, random);
      choices.push_back({transform.effect, transform.amount(level, size, random)});
    }
    return choices;
  }

  std::vector<std::vector<Entry>> policy_;
};

const Registration kTimmAutoAugment({
    .name = "TimmAutoAugment",
    .doc =
        "timm's AutoAugment, for a uint8 image: applies one list of transforms, chosen at random. "
        "`from_torchvision` makes it from timm's named policies.",
    .oracle = "the distribution of timm's `auto_augment_transform`, with the tolerances of "
              "`TimmRandAugment`.",
    .parameters =
        {{"policy", "Sequence[Sequence[Sequence[str | float]]]", kRequired,
          R"(The lists to choose from. A transform is timm's name for it, a probability and a magnitude up to 10, as in `("Rotate", 0.6, 9)`.)"},
         {"magnitude_std", "float", 0.0,
          "The standard deviation of the noise that is added to a magnitude."},
         WarpingOperator::interpolation_parameter("random"),
         PolicyOperator::fill_parameter(128),
         field_parameter()},
    .create = create<TimmAutoAugment>,
});

const Registration kRegistration({
    .name = "TimmRandAugment",
    .doc = "timm's RandAugment, for a uint8 image. It differs from torchvision's: magnitudes go up "
           "to 10 and have random noise, and by default each chosen transform is skipped half of "
           "the time.",
    .oracle = "the distribution of timm's `rand_augment_transform`. Each transform has the "
              "tolerance of the operator that does it alone. The blur of `t3a` is a true Gaussian, "
              "which Pillow approximates by box filters.",
    .parameters = {{"config", "str", "rand-m9-mstd0.5-inc1",
                    "timm's configuration string. It may have the parts `m`, `mstd`, `mmax`, `n`, "
                    "`p` and `inc`, and one of `t3a`, `t3aw` and `tweights`."},
                   WarpingOperator::interpolation_parameter("random"),
                   PolicyOperator::fill_parameter(128),
                   field_parameter()},
    .create = create<TimmRandAugment>,
});

}  // namespace
}  // namespace feedline
