#include "core/fail.h"
#include "ops/detection/points.h"
#include "ops/image/image_operator.h"
#include "ops/range.h"

namespace feedline {
namespace {

// The search needs a limit: if no option is 1, a sample may have no acceptable crop.
constexpr int kMaxRounds = 100;

Box box_of(Rect rect) {
  return {static_cast<float>(rect.x.begin), static_cast<float>(rect.y.begin),
          static_cast<float>(rect.x.end), static_cast<float>(rect.y.end)};
}

bool has_centre_in(const Box& box, const Box& crop) {
  const float x = (box.left + box.right) / 2;
  const float y = (box.top + box.bottom) / 2;
  return crop.left < x && x < crop.right && crop.top < y && y < crop.bottom;
}

class RandomIoUCrop final : public GeometricOperator {
 public:
  explicit RandomIoUCrop(const Args& args)
      : GeometricOperator(args),
        scale_{args.number("min_scale", 0, 1),
               args.number("max_scale", args.number("min_scale", 0, 1), 1)},
        ratio_{args.number("min_aspect_ratio", 0, kMaxRangeEnd),
               args.number("max_aspect_ratio", args.number("min_aspect_ratio", 0, kMaxRangeEnd),
                           kMaxRangeEnd)},
        trials_(args.integer("trials", 1, 10000)) {
    if (args.has("sampler_options")) options_ = args.numbers("sampler_options");
    if (options_.empty()) args.reject("sampler_options", "at least one overlap");
  }

 private:
  SizeRule size_rule() const override { return SizeRule::kDrawn; }

  void move(const Targets& targets, Size size, Random& random) const override {
    move_annotated(targets, size, random, {});
  }

  void move_annotated(const Targets& targets, Size size, Random& random,
                      const Targets& points) const override {
    const auto is_boxes = [](const Target& target) {
      return target.lazy.field.kind == Kind::kBoxes;
    };
    if (std::ranges::count_if(points, is_boxes) != 1) {
      throw ConfigError(R"(RandomIoUCrop: it needs one field of boxes, such as "boxes")");
    }
    const std::span<Box> boxes = boxes_of(std::ranges::find_if(points, is_boxes)->lazy.field);
    const std::optional<Rect> crop = draw(boxes, size, random);
    if (!crop) return;
    for (const Target& target : targets) target.chain().append(Copy{*crop});
    for (Box& box : boxes) {
      if (!has_centre_in(box, box_of(*crop))) box = {};
    }
  }

  std::optional<Rect> draw(std::span<const Box> boxes, Size size, Random& random) const {
    for (int round = 0; round < kMaxRounds && !boxes.empty(); ++round) {
      const double wanted = options_[random.below(std::ssize(options_))];
      if (wanted >= 1) break;
      for (int64_t trial = 0; trial < trials_; ++trial) {
        const Size part{static_cast<int>(size.height * scale_.draw(random)),
                        static_cast<int>(size.width * scale_.draw(random))};
        if (part.area() == 0 || part.width < ratio_.low * part.height ||
            part.width > ratio_.high * part.height)
          continue;
        const auto top = static_cast<int>((size.height - part.height) * random.uniform());
        const auto left = static_cast<int>((size.width - part.width) * random.uniform());
        const Rect crop = Rect::at(top, left, part);
        const auto is_acceptable = [&](const Box& box) {
          return has_centre_in(box, box_of(crop)) && overlap(box, box_of(crop)) >= wanted;
        };
        if (std::ranges::any_of(boxes, is_acceptable)) return crop;
      }
    }
    return std::nullopt;
  }

  Range scale_;
  Range ratio_;
  int64_t trials_;
  std::vector<double> options_{0, 0.1, 0.3, 0.5, 0.7, 0.9, 1};
};

const Registration kRegistration({
    .name = "RandomIoUCrop",
    .doc = "SSD's crop. It draws a minimum overlap, and looks for a crop that contains some box's "
           "centre and overlaps that box by at least so much. Boxes whose centres are outside the "
           "crop become empty, so follow it with `SanitizeBoundingBoxes`. If no crop is found for "
           "100 drawn overlaps, the image stays whole.",
    .oracle = "torchvision's distribution.",
    .parameters = {{"min_scale", "float", 0.3,
                    "The minimum length of each side, as a fraction of the image's."},
                   {"max_scale", "float", 1.0, "The maximum length of each side, likewise."},
                   {"min_aspect_ratio", "float", 0.5, "The minimum ratio of width to height."},
                   {"max_aspect_ratio", "float", 2.0, "The maximum ratio of width to height."},
                   {"sampler_options", "Sequence[float] | None", Value(),
                    "The minimum overlaps (intersection over union) to draw from, where 1 means no "
                    "crop. By default 0, 0.1, 0.3, 0.5, 0.7, 0.9 and 1."},
                   {"trials", "int", 40, "How many crops to try before another overlap is drawn."},
                   field_parameter()},
    .create = create<RandomIoUCrop>,
});

}  // namespace
}  // namespace feedline
