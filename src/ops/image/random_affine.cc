#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/portable_math.h"
#include "ops/image/warping.h"
#include "ops/range.h"

namespace feedline {
namespace {

using portable::cos_degrees;
using portable::sin_degrees;

Range read_angles(const Args& args, std::string_view name) {
  return read_range_around(args, name, 0, -kMaxRangeEnd, kMaxRangeEnd);
}

std::optional<Point> read_centre(const Args& args) {
  if (!args.has("center")) return std::nullopt;
  const std::vector<double> point = args.numbers("center");
  if (point.size() != 2 || std::max(std::abs(point[0]), std::abs(point[1])) > kMaxRangeEnd) {
    args.reject("center", "(x, y), in pixels");
  }
  return Point{point[0], point[1]};
}

class RandomRotation final : public WarpingOperator {
 public:
  explicit RandomRotation(const Args& args)
      : WarpingOperator(args),
        degrees_(read_angles(args, "degrees")),
        expand_(args.boolean("expand")),
        centre_(read_centre(args)) {}

 private:
  SizeRule size_rule() const override {
    return expand_ && degrees_.low != degrees_.high ? SizeRule::kDrawn : SizeRule::kFollows;
  }

  void draw_and_warp(const Targets& targets, Size size, Random& random) const override {
    const double angle = degrees_.draw(random);
    Matrix map = rotation_map(angle, centre_.value_or(Point::centre_of(size)));
    if (expand_) {
      const Size grown = expanded(size, map);
      const Point corner{(grown.width - size.width) / 2.0, (grown.height - size.height) / 2.0};
      map = affine_map(map[0], map[1], map[3], map[4], corner, {map[2], map[5]});
      size = grown;
    }
    warp(targets, size, map, random);
  }

  // Returns the size that holds the whole rotated image. As in Pillow, the corners are rounded
  // outwards on the input's grid, except for a quarter turn.
  static Size expanded(Size size, const Matrix& map) {
    constexpr double kNoise = 1e-9;
    if (std::abs(map[0]) < kNoise) return {size.width, size.height};
    const auto side = [&](const double* row) {
      const Point half{row[0] * size.width / 2, row[1] * size.height / 2};
      const double middle = half.x + half.y + row[2];
      const double reach = std::abs(half.x) + std::abs(half.y) - kNoise;
      return static_cast<int>(std::ceil(middle + reach) - std::floor(middle - reach));
    };
    return {side(&map[3]), side(map.data())};
  }

  Range degrees_;
  bool expand_;
  std::optional<Point> centre_;
};

class RandomAffine final : public WarpingOperator {
 public:
  explicit RandomAffine(const Args& args)
      : WarpingOperator(args), degrees_(read_angles(args, "degrees")), centre_(read_centre(args)) {
    if (args.has("translate")) {
      const std::vector<double> fractions = args.numbers("translate");
      if (fractions.size() != 2 || std::ranges::min(fractions) < 0 ||
          std::ranges::max(fractions) > 1) {
        args.reject("translate", "two numbers from 0 to 1");
      }
      translate_ = {fractions[0], fractions[1]};
    }
    if (args.has("scale")) scale_ = read_positive_range(args, "scale");
    if (args.has("height_scale")) height_scale_ = read_positive_range(args, "height_scale");
    if (args.has("shear")) read_shear(args);
    truncates_ = args.choice<bool>("rounding", {{"even", false}, {"trunc", true}});
  }

 private:
  void read_shear(const Args& args) {
    std::vector<double> ends = args.numbers("shear");
    if (ends.size() == 1) ends.insert(ends.begin(), -ends[0]);
    if (ends.size() == 2) ends.resize(4);
    if (ends.size() != 4 || ends[0] > ends[1] || ends[2] > ends[3] ||
        std::ranges::min(ends) < -180 || std::ranges::max(ends) > 180) {
      args.reject("shear",
                  "one angle up to 180, or one or two pairs of them with the smaller first");
    }
    shear_x_ = {ends[0], ends[1]};
    shear_y_ = {ends[2], ends[3]};
  }

  void draw_and_warp(const Targets& targets, Size size, Random& random) const override {
    const double angle = degrees_.draw(random);
    const auto shift = [&](double most) {
      const double exact = random.uniform(-most, most);
      return truncates_ ? std::trunc(exact) : portable::round_even(exact);
    };
    const Point moved{shift(translate_.x * size.width), shift(translate_.y * size.height)};
    const double scale = scale_.draw(random);
    const double shear_x = shear_x_.draw(random);
    const double shear_y = shear_y_.draw(random);
    const double squeeze = height_scale_ ? scale / height_scale_->draw(random) : 1;

    // The forward map shears along x, shears along y and rotates, which keeps the area. This
    // computes its inverse.
    const double slope_x = sin_degrees(shear_x) / cos_degrees(shear_x);
    const double slope_y = sin_degrees(shear_y) / cos_degrees(shear_y);
    const double sine = sin_degrees(angle) / scale;
    const double cosine = cos_degrees(angle) / scale;
    const double c = slope_y * cosine - sine;
    const double d = slope_y * sine + cosine;
    const Point centre = centre_.value_or(Point::centre_of(size));
    warp(targets, size,
         affine_map(cosine + slope_x * c, sine + slope_x * d, squeeze * c, squeeze * d,
                    {centre.x + moved.x, centre.y + moved.y}, centre),
         random);
  }

  Range degrees_;
  std::optional<Point> centre_;
  Point translate_;
  bool truncates_ = false;
  Range scale_{1, 1};
  std::optional<Range> height_scale_;
  Range shear_x_;
  Range shear_y_;
};

class RandomZoom final : public WarpingOperator {
 public:
  explicit RandomZoom(const Args& args)
      : WarpingOperator(args), factor_(read_range_around(args, "factor", 0, -1, 1)) {
    if (args.has("width_factor")) width_factor_ = read_range_around(args, "width_factor", 0, -1, 1);
  }

 private:
  // The default border mirrors the image, which would show objects that have no annotation.
  void move_annotated(const Targets& targets, Size size, Random& random,
                      const Targets& points) const override {
    const bool zooms_out = factor_.high > 0 || (width_factor_ && width_factor_->high > 0);
    if (!points.empty() && zooms_out && border() == Border::kSymmetric) {
      fail<ConfigError>(
          R"(RandomZoom: its mirrored border would show objects that "{}" lacks; pass padding_mode="constant")",
          points.front().name);
    }
    move(targets, size, random);
  }

  void draw_and_warp(const Targets& targets, Size size, Random& random) const override {
    const double down = 1 + factor_.draw(random);
    const double across = width_factor_ ? 1 + width_factor_->draw(random) : down;
    const Point centre = Point::centre_of(size);
    warp(targets, size, affine_map(across, 0, 0, down, centre, centre), random);
  }

  Range factor_;
  std::optional<Range> width_factor_;
};

Parameter centre_parameter() {
  return {"center", "Sequence[float] | None", Value(),
          "The point (x, y) that stays fixed, in pixels from the top left corner. By default, the "
          "image's centre."};
}

const Registration kRotation({
    .name = "RandomRotation",
    .doc = "Rotates the image by a random angle. A positive angle is anticlockwise.",
    .oracle = "torchvision's geometry. For the pixel values, see [Warps](#warps).",
    .parameters = {{"degrees", "float | Sequence[float]", kRequired,
                    "The range (low, high) of the angle in degrees, or one number x for (-x, x)."},
                   WarpingOperator::interpolation_parameter("nearest"),
                   {"expand", "bool", false,
                    "Whether to enlarge the result to hold the whole image, assuming a rotation "
                    "about its centre. Sizes then vary, so a batch holds a list of images."},
                   centre_parameter(),
                   Fills::parameter(),
                   padding_mode_parameter("constant", true),
                   field_parameter()},
    .create = create<RandomRotation>,
});

const Registration kAffine({
    .name = "RandomAffine",
    .doc = "Applies a random shear, rotation, scale and translation, in one resampling. The image "
           "keeps its size.",
    .oracle = "torchvision's geometry. For the pixel values, see [Warps](#warps).",
    .parameters =
        {{"degrees", "float | Sequence[float]", kRequired,
          "The range (low, high) of the angle in degrees, or one number x for (-x, x). A positive "
          "angle is clockwise."},
         {"translate", "Sequence[float] | None", Value(),
          "The largest translation in x and y, as fractions of the width and the height."},
         {"scale", "Sequence[float] | None", Value(), "The range of the scale factor."},
         {"shear", "float | Sequence[float] | None", Value(),
          "The shear in degrees: one number x for (-x, x) along the x axis, two numbers for a "
          "range along x, or four for ranges along x and y."},
         WarpingOperator::interpolation_parameter("nearest"),
         Fills::parameter(),
         centre_parameter(),
         padding_mode_parameter("constant", true),
         {"height_scale", "Sequence[float] | None", Value(),
          "A range for the height's own scale, which is drawn separately. `scale` is then the "
          "width's.",
          true},
         {"rounding", "str", "even",
          R"(How a shift is rounded to whole pixels: "even" to the nearest, or "trunc" towards zero, as Albumentations does.)",
          true},
         field_parameter()},
    .create = create<RandomAffine>,
});

const Registration kZoom({
    .name = "RandomZoom",
    .doc = "Zooms in or out about the centre, and keeps the image's size. What Keras calls a "
           R"("reflect" border is "symmetric" here.)",
    .oracle = "Keras's `RandomZoom`. For the pixel values, see [Warps](#warps).",
    .parameters = {{"factor", "float | Sequence[float]", kRequired,
                    "The range of the zoom, within (-1, 1), or one number x for (-x, x). 0.2 zooms "
                    "out to show 20% more of each side, and -0.2 zooms in to show 20% less."},
                   {"width_factor", "float | Sequence[float] | None", Value(),
                    "If given, the range of a separate zoom for the width. `factor` then applies "
                    "only to the height."},
                   WarpingOperator::interpolation_parameter("bilinear"),
                   Fills::parameter(),
                   padding_mode_parameter("symmetric", true),
                   field_parameter()},
    .create = create<RandomZoom>,
});

}  // namespace
}  // namespace feedline
