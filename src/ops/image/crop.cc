#include "ops/image/geometry_arguments.h"
#include "ops/image/image_operator.h"

namespace feedline {
namespace {

class Crop final : public GeometricOperator {
 public:
  explicit Crop(const Args& args)
      : GeometricOperator(args),
        region_(Rect::at(read(args, "top", -kMaxArgumentSide),
                         read(args, "left", -kMaxArgumentSide),
                         {read(args, "height", 1), read(args, "width", 1)})) {}

  bool is_deterministic() const override { return true; }

 private:
  static int read(const Args& args, std::string_view name, int least) {
    return static_cast<int>(args.integer(name, least, kMaxArgumentSide));
  }

  SizeRule size_rule() const override { return SizeRule::kFixed; }

  void move(const Targets& targets, Size /*size*/, Random& /*random*/) const override {
    for (const Target& target : targets) target.chain().append(Copy{region_});
  }

  Rect region_;
};

const Registration kRegistration({
    .name = "Crop",
    .doc = "Crops a fixed rectangle. Any part of it that lies outside the image is zeros.",
    .oracle = "torchvision's `functional.crop`, exactly.",
    .parameters = {{"top", "int", kRequired, "The rectangle's first row."},
                   {"left", "int", kRequired, "Its first column."},
                   {"height", "int", kRequired, "Its number of rows."},
                   {"width", "int", kRequired, "Its number of columns."},
                   field_parameter()},
    .create = create<Crop>,
});

}  // namespace
}  // namespace feedline
