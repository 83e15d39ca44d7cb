#include <algorithm>

#include "core/fail.h"
#include "ops/image/adjustments.h"
#include "ops/image/image_operator.h"
#include "ops/range.h"

namespace feedline {
namespace {

constexpr int kMaxKernelSide = 1023;

// Reads `kernel_size` as two numbers. A single number is repeated.
std::array<int, 2> read_kernel(const Args& args, bool odd) {
  const std::vector<int64_t> sides = args.integers("kernel_size");
  const auto usable = [&](int64_t side) {
    return side >= 1 && side <= kMaxKernelSide && (!odd || side % 2 == 1);
  };
  if (sides.empty() || sides.size() > 2 || !std::ranges::all_of(sides, usable)) {
    args.reject("kernel_size", fmt::format("one or two {}integers from 1 to {}", odd ? "odd " : "",
                                           kMaxKernelSide));
  }
  return {static_cast<int>(sides.front()), static_cast<int>(sides.back())};
}

Range read_sigma(const Args& args) {
  if (args.numbers("sigma").size() != 1) return read_positive_range(args, "sigma");
  const double sigma = args.numbers("sigma").front();
  if (sigma <= 0 || sigma > kMaxRangeEnd)
    args.reject("sigma", "a positive number, or a range of them");
  return {sigma, sigma};
}

class GaussianBlur final : public ImageOperator {
 public:
  explicit GaussianBlur(const Args& args)
      : ImageOperator(args), kernel_(read_kernel(args, true)), sigma_(read_sigma(args)) {
    if (sigma_.low == sigma_.high) constant_ = blur_for(sigma_.low);
  }

  void apply(LazySample& sample, Context& context) const override {
    const Blur blur = constant_ ? *constant_ : blur_for(sigma_.draw(context.random));
    for (const Target& target : targets(sample, false)) {
      if (!blur.down.empty() || !blur.across.empty()) target.chain().append(blur);
    }
  }

  bool is_deterministic() const override { return constant_.has_value(); }

 private:
  Blur blur_for(double sigma) const {
    return {gaussian_weights(kernel_[1], sigma), gaussian_weights(kernel_[0], sigma)};
  }

  std::array<int, 2> kernel_;
  Range sigma_;
  std::optional<Blur> constant_;
};

template <bool kLargest>
class Extreme final : public ImageOperator {
 public:
  explicit Extreme(const Args& args) : ImageOperator(args), kernel_(read_kernel(args, false)) {}

  void apply(LazySample& sample, Context& /*context*/) const override {
    for (const Target& target : targets(sample, false)) {
      target.chain().append(Morphology{{kernel_[0], kernel_[1]}, kLargest});
    }
  }

  bool is_deterministic() const override { return true; }

 private:
  std::array<int, 2> kernel_;
};

std::vector<Parameter> box_parameters() {
  return {{"kernel_size", "int | Sequence[int]", kRequired,
           "The box's (height, width), or one number for a square."},
          field_parameter()};
}

const Registration kBlur({
    .name = "GaussianBlur",
    .doc = "Blurs with a Gaussian whose standard deviation is drawn from `sigma`. The border is "
           "reflected.",
    .oracle = "SciPy's `gaussian_filter`, without bias: within 1 level for kernel sizes up to 101, "
              "and within 3 levels for larger ones.",
    .parameters = {{"kernel_size", "int | Sequence[int]", kRequired,
                    "The kernel's odd (width, height), in that order as in torchvision, or one "
                    "number for a square."},
                   {"sigma", "float | Sequence[float]", List{0.1, 2.0},
                    "The standard deviation in pixels, or its range."},
                   field_parameter()},
    .create = create<GaussianBlur>,
});

const Registration kDilate({
    .name = "Dilate",
    .doc = "Replaces each value by the largest in a box around it, in each channel separately.",
    .oracle = "SciPy's `maximum_filter`, exactly.",
    .parameters = box_parameters(),
    .create = create<Extreme<true>>,
});

const Registration kErode({
    .name = "Erode",
    .doc = "Replaces each value by the smallest in a box around it, in each channel separately.",
    .oracle = "SciPy's `minimum_filter`, exactly.",
    .parameters = box_parameters(),
    .create = create<Extreme<false>>,
});

}  // namespace
}  // namespace feedline
