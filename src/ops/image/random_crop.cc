#include <algorithm>

#include "core/fail.h"
#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

class RandomCrop final : public GeometricOperator {
 public:
  explicit RandomCrop(const Args& args)
      : GeometricOperator(args),
        size_(read_size(args)),
        margins_(args.has("padding") ? Margins::read(args) : Margins()),
        pad_if_needed_(args.boolean("pad_if_needed")),
        padding_(args) {}

 private:
  SizeRule size_rule() const override { return SizeRule::kFixed; }

  void move(const Targets& targets, Size size, Random& random) const override {
    Margins margins = margins_;
    if (pad_if_needed_) {
      // Both sides get all that is missing, so that the image may land anywhere in the crop.
      const int across = std::max(size_.width - margins.around(size).width, 0);
      const int down = std::max(size_.height - margins.around(size).height, 0);
      margins = {margins.left + across, margins.top + down, margins.right + across,
                 margins.bottom + down};
    }
    const Size padded = margins.around(size);
    if (padded.height < size_.height || padded.width < size_.width) {
      // The message names only the side that is too short. If a Resize has fixed that side, the dry
      // run gets the same message for every image size, and so reports it at construction.
      fail<DataError>(
          "RandomCrop: a crop of {}x{} does not fit an image with a side of {}; pass "
          "pad_if_needed=True, or resize first",
          size_.height, size_.width, padded.height < size_.height ? padded.height : padded.width);
    }
    const Rect region = draw_position(size_, padded, random);
    for (const Target& target : targets) {
      padding_.pad(target.name, target.lazy, margins);
      target.chain().append(Copy{region});
    }
  }

  Size size_;
  Margins margins_;
  bool pad_if_needed_;
  Padding padding_;
};

const Registration kRegistration({
    .name = "RandomCrop",
    .doc = "Crops at a uniformly random position, after any padding.",
    .oracle = "torchvision, exactly, for the same position.",
    .parameters = {size_parameter(),
                   {"padding", "int | Sequence[int] | None", Value(),
                    "The padding to add before cropping, as for `Pad`."},
                   {"pad_if_needed", "bool", false,
                    "Whether to pad an image that is smaller than the crop. Otherwise it fails "
                    "with a `DataError`."},
                   Fills::parameter(),
                   padding_mode_parameter(),
                   field_parameter()},
    .create = create<RandomCrop>,
});

}  // namespace
}  // namespace feedline
