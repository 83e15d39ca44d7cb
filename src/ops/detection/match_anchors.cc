#include <bit>
#include <cmath>

#include "core/element.h"
#include "core/fail.h"
#include "core/portable_math.h"
#include "ops/detection/objects.h"
#include "ops/detection/points.h"
#include "plan/anchors.h"

namespace feedline {
namespace {

// The default boxes of SSD-300 on COCO (Liu et al., 2016), in torchvision's order, in pixels.
std::vector<Box> ssd300_anchors() {
  struct Level {
    int cells;
    int step;
    int widest;  ///< The largest aspect ratio.
    double scale;
  };
  constexpr std::array<Level, 7> kLevels{{{38, 8, 2, 0.07},
                                          {19, 16, 3, 0.15},
                                          {10, 32, 3, 0.33},
                                          {5, 64, 3, 0.51},
                                          {3, 100, 2, 0.69},
                                          {1, 300, 2, 0.87},
                                          {0, 0, 0, 1.05}}};
  std::vector<Box> anchors;
  for (size_t i = 0; i + 1 < kLevels.size(); ++i) {
    const auto [cells, step, widest, scale] = kLevels[i];
    const double between = std::sqrt(scale * kLevels[i + 1].scale);
    std::vector<std::array<double, 2>> shapes{{scale, scale}, {between, between}};
    for (int ratio = 2; ratio <= widest; ++ratio) {
      const double root = std::sqrt(ratio);
      shapes.insert(shapes.end(), {{scale * root, scale / root}, {scale / root, scale * root}});
    }
    for (int row = 0; row < cells; ++row) {
      for (int column = 0; column < cells; ++column) {
        for (const auto [width, height] : shapes) {
          const auto edge = [&, step = step](int cell, double fraction) {
            return static_cast<float>((cell + 0.5) * step + std::clamp(fraction, -1.0, 1.0) * 150);
          };
          anchors.push_back(
              {edge(column, -width), edge(row, -height), edge(column, width), edge(row, height)});
        }
      }
    }
  }
  return anchors;
}

std::vector<Box> read_anchors(const Args& args) {
  const Value& given = args["anchors"];
  if (given.is_string() && given.as_string() == "ssd300") return ssd300_anchors();
  const auto refuse = [&] {
    args.reject("anchors",
                R"("ssd300", or rows of (left, top, right, bottom) in pixels, none empty)");
  };
  if (!given.is_list() || given.as_list().empty()) refuse();
  std::vector<Box> anchors;
  for (const Value& row : given.as_list()) {
    const auto is_coordinate = [](const Value& x) {
      return x.is_number() && std::abs(x.as_number()) <= kMaxSide;
    };
    if (!row.is_list() || row.as_list().size() != 4 ||
        !std::ranges::all_of(row.as_list(), is_coordinate))
      refuse();
    const auto at = [&](int i) { return static_cast<float>(row.as_list()[i].as_number()); };
    const Box& box = anchors.emplace_back(Box{at(0), at(1), at(2), at(3)});
    if (box.width() <= 0 || box.height() <= 0) refuse();
  }
  return anchors;
}

std::vector<Edges> edges_of(std::span<const Box> boxes) {
  std::vector<Edges> edges(boxes.size());
  std::ranges::transform(boxes, edges.begin(), [](Box box) { return std::bit_cast<Edges>(box); });
  return edges;
}

class MatchAnchors final : public Operator {
 public:
  explicit MatchAnchors(const Args& args)
      : Operator(args),
        anchors_(read_anchors(args)),
        set_(std::make_shared<AnchorSet>(edges_of(anchors_))),
        threshold_(static_cast<float>(args.number("threshold", 1e-6, 1))),
        background_(args.integer("background", -INT64_MAX)) {
    if (!args.has("weights")) return;
    weights_ = args.numbers("weights");
    if (weights_.size() != 4) args.reject("weights", "four numbers, or None");
  }

  void apply(LazySample& sample, Context& /*context*/) const override {
    LazySample::Entry& entry = find_boxes_field(*this, sample);
    LazyField& box_field = entry.second;
    std::vector<Box> boxes = corners_of(*this, sample, entry);
    const std::vector<bool> crowds = find_crowds(sample, std::ssize(boxes));
    for (size_t i = 0; i < boxes.size(); ++i) {
      if (crowds[i]) boxes[i] = {};  // An empty box matches no anchor.
    }
    if (arguments()["anchors"].is_string() && canvas_size(*this, sample) != Size{300, 300}) {
      throw DataError(
          R"(MatchAnchors: "ssd300" is for images of 300x300; put Resize((300, 300)) first)");
    }
    LazyField* label_field = sample.find("labels");
    if (label_field == nullptr || label_field->field.kind != Kind::kArray) {
      fail<ConfigError>(R"(MatchAnchors: it needs "labels"; the fields are {})", sample.names());
    }
    if (label_field->field.array.shape() != Shape{std::ssize(boxes)}) {
      fail<DataError>(R"(MatchAnchors: "labels" must have one number for each of the {} boxes)",
                      boxes.size());
    }
    const Array labels = cast(label_field->field.array, DType::kInt64);
    const Array targets(DType::kFloat32, {std::ssize(anchors_), 4});
    const Array classes(DType::kInt64, {std::ssize(anchors_)});
    auto write_targets = [this, labels, targets, classes, boxes](std::span<const int32_t> matches) {
      for (size_t i = 0; i < anchors_.size(); ++i) {
        const bool matched = matches[i] >= 0;
        targets.data<Box>()[i] = matched ? encode(boxes[matches[i]], anchors_[i]) : Box{};
        classes.data<int64_t>()[i] = matched ? labels.data<int64_t>()[matches[i]] : background_;
      }
    };
    AnchorMatch wanted{set_, threshold_, edges_of(boxes)};
    const auto match =
        std::make_shared<PendingMatch>(PendingMatch{std::move(wanted), std::move(write_targets)});
    // The targets are plain arrays, which no step moves. `derived_from_boxes` makes a later
    // geometric step an error, since it would leave them misaligned with the image.
    box_field = {.field = {Kind::kArray, targets}, .match = match, .derived_from_boxes = true};
    *label_field = {.field = {Kind::kArray, classes}, .match = match};
  }

  bool is_deterministic() const override { return true; }

 private:
  Box encode(const Box& box, const Box& anchor) const {
    if (weights_.empty()) return box;
    const auto shift = [](double weight, double sum, double anchor_sum, double side) {
      return static_cast<float>(weight * (sum - anchor_sum) / 2 / side);
    };
    const auto stretch = [](double weight, double side, double anchor_side) {
      return static_cast<float>(weight * portable::log(side / anchor_side));
    };
    return {shift(weights_[0], box.left + box.right, anchor.left + anchor.right, anchor.width()),
            shift(weights_[1], box.top + box.bottom, anchor.top + anchor.bottom, anchor.height()),
            stretch(weights_[2], box.width(), anchor.width()),
            stretch(weights_[3], box.height(), anchor.height())};
  }

  std::vector<Box> anchors_;
  std::shared_ptr<const AnchorSet> set_;
  float threshold_;
  int64_t background_;
  std::vector<double> weights_;
};

const Registration kRegistration({
    .name = "MatchAnchors",
    .doc = "Makes SSD's training targets. Each anchor is matched to the box that it overlaps "
           "most, if that overlap reaches `threshold`, and each box is also matched to its "
           R"(best anchor. The boxes and "labels" become stacked arrays with one row for each )"
           "anchor. An anchor without a box gets zeros and the background label. Boxes that "
           R"(are empty or that "iscrowd" marks are ignored.)",
    .oracle = "torchvision's `SSDMatcher`, exactly, and its `BoxCoder` to within rounding.",
    .parameters =
        {{"anchors", "object", kRequired,
          R"(Rows of (left, top, right, bottom) in pixels, or "ssd300" for the 8,732 )"
          "anchors of torchvision's `ssd300_vgg16`."},
         {"threshold", "float", 0.5, "The minimum intersection over union for a match."},
         {"weights", "Sequence[float] | None", List{10.0, 10.0, 5.0, 5.0},
          "The weights of the four regression targets, as in `BoxCoder`: the centre's shift in x "
          "and y, in units of the anchor's sides, and the logarithms of the width's and height's "
          "ratios. None gives the matched boxes without encoding them."},
         {"background", "int", 0, "The label of an anchor without a box."}},
    .create = create<MatchAnchors>,
});

}  // namespace
}  // namespace feedline
