#include <algorithm>
#include <cmath>

#include "core/element.h"
#include "core/fail.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

std::vector<float> read_floats(const Args& args, std::string_view name) {
  std::vector<float> floats;
  for (const double value : args.numbers(name)) floats.push_back(static_cast<float>(value));
  if (floats.empty() || !std::ranges::all_of(floats, [](float x) { return std::isfinite(x); })) {
    args.reject(name, "one finite number, or one for each channel");
  }
  return floats;
}

class NormalizeImage final : public ImageOperator {
 public:
  explicit NormalizeImage(const Args& args)
      : ImageOperator(args), mean_(read_floats(args, "mean")), std_(read_floats(args, "std")) {
    if (std::ranges::count(std_, 0.0F) != 0) args.reject("std", "other than 0");
    if (mean_.size() != std_.size() && mean_.size() != 1 && std_.size() != 1) {
      args.reject("std", "as long as mean");
    }
    args.boolean("inplace");
  }

  void apply(LazySample& sample, Context& /*context*/) const override {
    for (const Target& target : targets(sample, false)) {
      const ImageType type = target.chain().type();
      if (!is_float(type.dtype)) {
        fail<ConfigError>("Normalize: \"{}\" must hold floats, got {}; put ToTensor() first",
                          target.name, dtype_name(type.dtype));
      }
      target.chain().append(Normalize{per_channel(mean_, target), per_channel(std_, target)});
    }
  }

  bool is_deterministic() const override { return true; }
  bool is_conversion() const override { return true; }

 private:
  static std::vector<float> per_channel(std::vector<float> values, const Target& target) {
    const size_t channels = target.chain().type().channels;
    if (values.size() != 1 && values.size() != channels) {
      fail<DataError>(
          "Normalize: mean and std have {} values, but \"{}\" has {} channels; give one, or one "
          "for each",
          values.size(), target.name, channels);
    }
    values.resize(channels, values.front());
    return values;
  }

  std::vector<float> mean_;
  std::vector<float> std_;
};

const Registration kRegistration({
    .name = "Normalize",
    .doc = "Computes `(x - mean) / std` for each channel in float32, and rounds the result to the "
           "image's type. It needs floats, so put it after `ToTensor`.",
    .oracle = "torchvision, exactly, in float32.",
    .parameters = {{"mean", "float | Sequence[float]", kRequired,
                    "The mean: one value, or one for each channel."},
                   {"std", "float | Sequence[float]", kRequired,
                    "The standard deviation: one value, or one for each channel."},
                   {"inplace", "bool", false, "Has no effect: no copy is made either way."},
                   field_parameter()},
    .create = create<NormalizeImage>,
});

}  // namespace
}  // namespace feedline
