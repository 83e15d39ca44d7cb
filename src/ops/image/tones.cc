// The operators that make one fixed change to an image's values, with a probability.

#include "core/distributions.h"
#include "ops/image/adjustments.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

class RandomChange : public ImageOperator {
 public:
  explicit RandomChange(const Args& args) : ImageOperator(args), p_(args.number("p", 0, 1)) {}

  void apply(LazySample& sample, Context& context) const final {
    const bool happens = chance(context.random, p_);
    for (const Target& target : targets(sample, false)) {
      check(target);
      if (happens) change(target.chain());
    }
  }

 private:
  virtual void check(const Target& target) const = 0;
  virtual void change(Chain& chain) const = 0;

  double p_;
};

/// Applies a primitive that takes only uint8.
template <Primitive (*kRead)(const Args&)>
class RandomByteChange final : public RandomChange {
 public:
  explicit RandomByteChange(const Args& args) : RandomChange(args), primitive_(kRead(args)) {}

 private:
  void check(const Target& target) const override { require_uint8(target); }
  void change(Chain& chain) const override { chain.append(primitive_); }

  Primitive primitive_;
};

Primitive invert(const Args& /*args*/) { return solarizing(0); }
Primitive solarize(const Args& args) { return solarizing(args.number("threshold", 0, 256)); }
Primitive posterize(const Args& args) {
  return posterizing(static_cast<int>(args.integer("bits", 0, 8)));
}
Primitive equalize(const Args& /*args*/) { return Levels::kEqualize; }
Primitive stretch(const Args& /*args*/) { return Levels::kStretch; }

class RandomAdjustSharpness final : public RandomChange {
 public:
  explicit RandomAdjustSharpness(const Args& args)
      : RandomChange(args), factor_(args.number("sharpness_factor", 0, Blend::kMaxFactor)) {}

 private:
  void check(const Target& target) const override { require_known_white(target); }
  void change(Chain& chain) const override { adjust(chain, Blend::Base::kSmooth, factor_); }

  double factor_;
};

class RandomGrayscale final : public RandomChange {
 public:
  using RandomChange::RandomChange;

 private:
  void check(const Target& target) const override { require_gray_or_rgb(target); }
  void change(Chain& chain) const override {
    if (chain.type().channels == 3) chain.append(Gray{3});
  }
};

class Grayscale final : public ImageOperator {
 public:
  explicit Grayscale(const Args& args)
      : ImageOperator(args),
        channels_(static_cast<int>(args.integer("num_output_channels", 1, 3))) {
    if (channels_ == 2) args.reject("num_output_channels", "1 or 3");
  }

  void apply(LazySample& sample, Context& /*context*/) const override {
    for (const Target& target : targets(sample, false)) {
      require_gray_or_rgb(target);
      if (target.chain().type().channels == 3 || channels_ == 3)
        target.chain().append(Gray{channels_});
      target.lazy.fixed_channels = true;
    }
  }

  bool is_deterministic() const override { return true; }

 private:
  int channels_;
};

class Rgb final : public ImageOperator {
 public:
  using ImageOperator::ImageOperator;

  void apply(LazySample& sample, Context& /*context*/) const override {
    for (const Target& target : targets(sample, false)) {
      Chain& chain = target.chain();
      if (chain.type().channels == 2) chain.append(PickChannels{{0}});
      if (chain.type().channels == 4) chain.append(PickChannels{{0, 1, 2}});
      require_gray_or_rgb(target);
      if (chain.type().channels == 1) chain.append(Gray{3});
      target.lazy.fixed_channels = true;
    }
  }

  bool is_deterministic() const override { return true; }
};

Parameter probability(double usual = 0.5) {
  return {"p", "float", usual, "The probability of applying the transform."};
}

const Registration kInvert({
    .name = "RandomInvert",
    .doc = "Inverts the values of a uint8 image.",
    .oracle = "Pillow's `ImageOps.invert`, exactly.",
    .parameters = {probability(), field_parameter()},
    .create = create<RandomByteChange<invert>>,
});

const Registration kSolarize({
    .name = "RandomSolarize",
    .doc = "Inverts the bright values of a uint8 image.",
    .oracle = "Pillow's `ImageOps.solarize`, exactly.",
    .parameters = {{"threshold", "float", kRequired,
                    "Values from this one up are inverted, on a scale of 0 to 255."},
                   probability(),
                   field_parameter()},
    .create = create<RandomByteChange<solarize>>,
});

const Registration kPosterize({
    .name = "RandomPosterize",
    .doc = "Clears the low bits of a uint8 image.",
    .oracle = "Pillow's `ImageOps.posterize`, exactly.",
    .parameters = {{"bits", "int", kRequired, "How many bits to keep."},
                   probability(),
                   field_parameter()},
    .create = create<RandomByteChange<posterize>>,
});

const Registration kEqualize({
    .name = "RandomEqualize",
    .doc = "Equalizes the histogram of each channel of a uint8 image.",
    .oracle = "Pillow's `ImageOps.equalize`, exactly.",
    .parameters = {probability(), field_parameter()},
    .create = create<RandomByteChange<equalize>>,
});

const Registration kAutocontrast({
    .name = "RandomAutocontrast",
    .doc = "Stretches the values of each channel of a uint8 image to span 0 to 255.",
    .oracle = "Pillow's `ImageOps.autocontrast`, within 1 level.",
    .parameters = {probability(), field_parameter()},
    .create = create<RandomByteChange<stretch>>,
});

const Registration kSharpness({
    .name = "RandomAdjustSharpness",
    .doc = "Sharpens or softens the image. The outermost pixels are unchanged.",
    .oracle = "Pillow's `ImageEnhance.Sharpness`, within 1 level.",
    .parameters = {{"sharpness_factor", "float", kRequired,
                    "0 smooths, 1 changes nothing, and 2 sharpens."},
                   probability(),
                   field_parameter()},
    .create = create<RandomAdjustSharpness>,
});

const Registration kRandomGrayscale({
    .name = "RandomGrayscale",
    .doc = "Converts the image to gray, and keeps its number of channels.",
    .oracle = R"(Pillow's `convert("L")`, exactly.)",
    .parameters = {probability(0.1), field_parameter()},
    .create = create<RandomGrayscale>,
});

const Registration kRgb({
    .name = "RGB",
    .doc = "Converts a gray image to RGB, and drops any alpha channel. Use it with a source whose "
           "decoded images have mixed modes.",
    .oracle = R"(Pillow's `convert("RGB")`, exactly.)",
    .parameters = {field_parameter()},
    .create = create<Rgb>,
});

const Registration kGrayscale({
    .name = "Grayscale",
    .doc = "Converts a gray or RGB image to gray.",
    .oracle = R"(Pillow's `convert("L")`, exactly.)",
    .parameters = {{"num_output_channels", "int", 1, "1, or 3 for three equal channels."},
                   field_parameter()},
    .create = create<Grayscale>,
});

}  // namespace
}  // namespace feedline
