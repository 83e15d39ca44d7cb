// MixUp and CutMix pair each sample with another of its batch.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/distributions.h"
#include "core/element.h"
#include "core/fail.h"
#include "ops/image/image_operator.h"
#include "ops/range.h"

namespace feedline {
namespace {

class Mixing : public ImageOperator {
 public:
  explicit Mixing(const Args& args)
      : ImageOperator(args),
        alpha_(args.number("alpha", 1 / kMaxRangeEnd, kMaxRangeEnd)),
        classes_(args.has("num_classes") ? args.integer("num_classes", 1, 1 << 24) : 0),
        smoothing_(args.number("label_smoothing", 0, 1)),
        partner_(args.choice<Partner>(
            "partner", {{"previous", Partner::kPrevious}, {"mirror", Partner::kMirror}})) {
    if (args.has("labels_getter")) labels_ = args.text("labels_getter");
    if (labels_ == "default") labels_ = "label";
  }

  Scope scope() const final { return Scope::kBatch; }

  void apply(LazySample& sample, Context& context) const final {
    const Targets images = fields_to_mix(sample);
    for (const auto& [key, lazy] : sample) {
      if (!has_field_argument() && images.front().lazy.has_pixels() && !lazy.has_pixels() &&
          is_annotation(sample, key, lazy)) {
        fail<ConfigError>(R"({}: cannot mix "{}"; pass field="image" to leave it as it is)", name(),
                          key);
      }
    }
    for (const Target& target : images) {
      if (target.lazy.field.kind == Kind::kMask) {
        fail<ConfigError>(
            R"({}: cannot mix the mask "{}"; pass field="image" to leave it as it is)", name(),
            target.name);
      }
      if (!target.lazy.is_stacked() && !target.lazy.padding) {
        fail<ConfigError>(
            "{}: \"{}\" would be a list; crop or resize it to one size, or add Stack()", name(),
            target.name);
      }
      check(target, images.front());
    }
    if (labels_.empty()) return;
    LazyField* label = sample.find(labels_);
    if (label == nullptr || label->field.kind != Kind::kArray) {
      fail<ConfigError>(
          "{}: there are no labels in \"{}\"; set labels_getter= to the right one of {}, or to "
          "None",
          name(), labels_, sample.names());
    }
    make_soft_label(*label, context.assumed_headers != nullptr);
  }

  void apply_to_batch(Batch& batch, Context& context) const final {
    std::vector<BatchField*> images;
    for (auto& [key, field] : batch) {
      if (field.kind == Kind::kImage && works_on(key)) images.push_back(&field);
    }
    const bool has_images = !images.empty();
    for (auto& [key, field] : batch) {
      if (!has_images && field.kind == Kind::kAudio && works_on(key)) images.push_back(&field);
    }
    const double lambda = mix(images, draw_beta(context.random, alpha_), context);
    if (!labels_.empty()) blend(batch[labels_].array, lambda, context.backend);
  }

 protected:
  virtual void check(const Target& image, const Target& first) const = 0;
  /// Mixes the images so that each keeps about the fraction `lambda` of itself. Returns the exact
  /// fraction.
  virtual double mix(std::span<BatchField* const> images, double lambda,
                     Context& context) const = 0;

  Partner partner() const { return partner_; }
  void blend(const Array& stack, double lambda, Backend& backend) const {
    backend.mix(stack, partner_, static_cast<float>(lambda), static_cast<float>(1 - lambda));
  }

 private:
  // Returns the images, or the audio if there are no images.
  Targets fields_to_mix(LazySample& sample) const {
    Targets clips;
    for (auto& [key, lazy] : sample) {
      if (!works_on(key)) continue;
      if (lazy.field.kind == Kind::kImage) return targets(sample, true);
      if (lazy.field.kind == Kind::kAudio) clips.push_back({key, lazy});
    }
    return clips.empty() ? targets(sample, true) : clips;
  }

  // Turns the label into a probability for each class. This is done for each sample, so that the
  // error for a bad label names its sample, and so that labels have the same shape whether or not a
  // batch is mixed.
  void make_soft_label(LazyField& label, bool is_dry_run) const {
    if (label.label_smoothing) {
      if (label.label_smoothing == smoothing_ &&
          (classes_ == 0 || classes_ == label.field.array.size()))
        return;
      fail<ConfigError>(
          "{}: num_classes and label_smoothing must be the same in all steps that mix", name());
    }
    const Array given = label.field.array;
    const bool is_number = given.shape().empty() || (given.size() == 1 && !is_float(given.dtype()));
    if (is_number && classes_ == 0) {
      fail<ConfigError>("{}: \"{}\" holds class numbers, so num_classes is needed", name(),
                        labels_);
    }
    const int64_t classes = classes_ != 0 ? classes_ : given.size();
    const Array soft(DType::kFloat32, {classes});
    label.field = {Kind::kArray, soft};
    label.label_smoothing = smoothing_;
    if (is_dry_run) return;

    const auto smoothed = [&](double probability) {
      return static_cast<float>(probability * (1 - smoothing_) +
                                smoothing_ / static_cast<double>(classes));
    };
    const auto value = [&](int64_t i) { return load_element(given.data(), given.dtype(), i); };
    if (is_number) {
      if (value(0) != std::clamp(std::floor(value(0)), 0.0, static_cast<double>(classes - 1))) {
        fail<DataError>("{}: the label must be from 0 to {}, got {}; see num_classes", name(),
                        classes - 1, value(0));
      }
      std::fill_n(soft.data<float>(), classes, smoothed(0));
      soft.data<float>()[static_cast<int64_t>(value(0))] = smoothed(1);
    } else if (given.shape() == soft.shape()) {
      for (int64_t i = 0; i < classes; ++i) soft.data<float>()[i] = smoothed(value(i));
    } else {
      fail<DataError>("{}: the label must be a class number or {} probabilities, got shape ({})",
                      name(), classes, fmt::join(given.shape(), ", "));
    }
  }

  double alpha_;
  int64_t classes_;
  double smoothing_;
  Partner partner_;
  std::string labels_;
};

class MixUp final : public Mixing {
 public:
  using Mixing::Mixing;

 private:
  void check(const Target& image, const Target& /*first*/) const override {
    const DType dtype = image.lazy.dtype();
    if (!is_float(dtype)) {
      fail<ConfigError>("MixUp: \"{}\" must hold floats, got {}; put ToTensor() first", image.name,
                        dtype_name(dtype));
    }
  }

  double mix(std::span<BatchField* const> images, double lambda, Context& context) const override {
    for (const BatchField* field : images) blend(field->array, lambda, context.backend);
    return lambda;
  }
};

class CutMix final : public Mixing {
 public:
  using Mixing::Mixing;

 private:
  void check(const Target& image, const Target& first) const override {
    if (!image.lazy.has_pixels())
      throw ConfigError("CutMix: it works on images; MixUp takes audio");
    if (image.chain().type().size != first.chain().type().size ||
        image.lazy.padding.has_value() != first.lazy.padding.has_value()) {
      fail<DataError>(R"(CutMix: "{}" and "{}" must be the same size; or choose with field=)",
                      first.name, image.name);
    }
  }

  static bool is_planar(const BatchField& field) {
    return field.layout == Layout::kCHW && field.array.shape().size() == 4;
  }
  static Size size_of(const BatchField& field) {
    const int64_t* sides = &field.array.shape()[is_planar(field) ? 2 : 1];
    return {static_cast<int>(sides[0]), static_cast<int>(sides[1])};
  }

  double mix(std::span<BatchField* const> images, double lambda, Context& context) const override {
    const Size size = size_of(*images.front());
    const auto draw = [&](int extent) {
      const auto centre = static_cast<int>(context.random.below(extent));
      const auto half = static_cast<int>(std::sqrt(1 - lambda) / 2 * extent);
      return Span{centre - half, centre + half}.overlap({0, extent});
    };
    const Span rows = draw(size.height);
    const Rect box{rows, draw(size.width)};
    for (const BatchField* field : images) {
      const Rect part = box.overlap(Rect::of(size_of(*field)));
      if (part.x.length() <= 0 || part.y.length() <= 0) continue;
      context.backend.paste(field->array, partner(), patch_of(*field, part));
    }
    return 1 - static_cast<double>(box.size().area()) / static_cast<double>(size.area());
  }

  static Patch patch_of(const BatchField& field, Rect box) {
    const Size size = size_of(field);
    const int64_t planes = is_planar(field) ? field.array.shape()[1] : 1;
    const int64_t pixel = field.array.size() / field.array.shape()[0] / planes / size.area();
    return {.first = (int64_t{box.y.begin} * size.width + box.x.begin) * pixel,
            .length = box.x.length() * pixel,
            .rows = box.y.length(),
            .row_step = size.width * pixel,
            .planes = planes,
            .plane_step = size.area() * pixel};
  }
};

std::vector<Parameter> parameters() {
  return {{"alpha", "float", 1.0,
           "The weight that a sample keeps is drawn from Beta(alpha, alpha), once for each batch.",
           true},
          {"num_classes", "int | None", Value(),
           "The number of classes. Required if the labels are class indices.", true},
          {"labels_getter", "str | None", "default",
           R"(The name of the labels' field. "default" means "label", and None means )"
           "that there are no labels.",
           true},
          {"label_smoothing", "float", 0.0,
           "The fraction of a label's weight that is spread evenly over all classes.", true},
          {"partner", "str", "previous",
           R"(Which sample of the batch to mix with: "previous", as in torchvision, or )"
           R"("mirror", as in timm, which pairs the first with the last. Use "mirror" )"
           "with `RepeatedAugmentation`, whose repeats may be neighbours.",
           true},
          field_parameter()};
}

const Registration kMixUp({
    .name = "MixUp",
    .doc = "Blends each sample's images and label with those of another sample in the batch. If "
           "there are no images, it blends the audio. Labels become float32 class probabilities, "
           "even in a batch for which `RandomApply` skips this step. It works on whole batches, so "
           "it must come after all steps that work on samples.",
    .oracle = "torchvision, to about the last bit of float32, and timm's label smoothing.",
    .parameters = parameters(),
    .create = create<MixUp>,
});

const Registration kCutMix({
    .name = "CutMix",
    .doc = "Pastes a random box into each image from another sample in the batch, and blends their "
           "labels in proportion to area. After `PadBatch`, the padding counts as area. In all "
           "else it behaves like `MixUp`.",
    .oracle = "torchvision, exactly, and timm's label smoothing.",
    .parameters = parameters(),
    .create = create<CutMix>,
});

}  // namespace
}  // namespace feedline
