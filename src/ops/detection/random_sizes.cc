// The operators that resize by a random factor, and keep the aspect ratio.

#include <fmt/format.h>

#include <algorithm>

#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"
#include "ops/range.h"

namespace feedline {
namespace {

class RandomScale : public GeometricOperator {
 public:
  explicit RandomScale(const Args& args) : GeometricOperator(args), interpolation_(args) {}

 private:
  virtual double draw_factor(Size size, Random& random) const = 0;

  SizeRule size_rule() const final { return SizeRule::kDrawn; }

  void move(const Targets& targets, Size size, Random& random) const final {
    const double factor = draw_factor(size, random);
    // It truncates, as torchvision does.
    const auto scaled = [&](int side) {
      return static_cast<int>(std::clamp<double>(side * factor, 1, INT32_MAX));
    };
    const Filter filter = interpolation_.draw(random);
    for (const Target& target : targets)
      interpolation_.resize(target.lazy, {scaled(size.height), scaled(size.width)}, filter);
  }

  Interpolation interpolation_;
};

std::vector<int64_t> read_sides(const Args& args, std::string_view name) {
  std::vector<int64_t> sides = args.integers(name);
  if (sides.empty() || std::ranges::min(sides) < 1 || std::ranges::max(sides) > kMaxArgumentSide) {
    args.reject(name, fmt::format("integers from 1 to {}", kMaxArgumentSide));
  }
  return sides;
}

class RandomShortestSize final : public RandomScale {
 public:
  explicit RandomShortestSize(const Args& args)
      : RandomScale(args), choices_(read_sides(args, "min_size")) {
    if (args.has("max_size")) longest_ = args.integer("max_size", 1, kMaxArgumentSide);
  }

 private:
  double draw_factor(Size size, Random& random) const override {
    const auto shortest = static_cast<double>(choices_[random.below(std::ssize(choices_))]);
    const double factor = shortest / std::min(size.height, size.width);
    if (!longest_) return factor;
    return std::min(factor, static_cast<double>(*longest_) / std::max(size.height, size.width));
  }

  std::vector<int64_t> choices_;
  std::optional<int64_t> longest_;
};

class ScaleJitter final : public RandomScale {
 public:
  explicit ScaleJitter(const Args& args)
      : RandomScale(args),
        target_(read_sides(args, "target_size")),
        scale_(read_positive_range(args, "scale_range")) {
    if (target_.size() != 2) args.reject("target_size", "(width, height)");
  }

 private:
  double draw_factor(Size size, Random& random) const override {
    return scale_.draw(random) * std::min(static_cast<double>(target_[1]) / size.height,
                                          static_cast<double>(target_[0]) / size.width);
  }

  std::vector<int64_t> target_;
  Range scale_;
};

const Registration kShortest({
    .name = "RandomShortestSize",
    .doc = "Resizes so that the shorter side has a length drawn from `min_size`, and keeps the "
           "aspect ratio.",
    .oracle = "torchvision's sizes, and the pixels of `Resize`.",
    .parameters = {{"min_size", "int | Sequence[int]", kRequired, "The lengths to draw from."},
                   {"max_size", "int | None", Value(), "A limit for the longer side."},
                   Interpolation::filter_parameter(),
                   Interpolation::antialias_parameter(),
                   field_parameter()},
    .create = create<RandomShortestSize>,
});

const Registration kJitter({
    .name = "ScaleJitter",
    .doc = "Large-scale jitter: resizes to fit `target_size` times a random factor, and keeps the "
           "aspect ratio.",
    .oracle = "torchvision's distribution of sizes, and the pixels of `Resize`.",
    .parameters = {{"target_size", "Sequence[int]", kRequired,
                    "The (width, height) to fit, in that order as in torchvision."},
                   {"scale_range", "Sequence[float]", List{0.1, 2.0}, "The range of the factor."},
                   Interpolation::filter_parameter(),
                   Interpolation::antialias_parameter(),
                   field_parameter()},
    .create = create<ScaleJitter>,
});

}  // namespace
}  // namespace feedline
