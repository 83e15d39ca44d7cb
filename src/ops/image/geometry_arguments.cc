#include "ops/image/geometry_arguments.h"

#include <algorithm>
#include <array>

#include "core/element.h"
#include "core/fail.h"

namespace feedline {
namespace {

Filter read_filter(const Args& args) {
  // Pillow's constants, which torchvision accepts too.
  constexpr std::array kByNumber{Filter::kNearest, Filter::kLanczos, Filter::kBilinear,
                                 Filter::kBicubic};
  if (const Value& number = args["interpolation"]; number.is_int()) {
    if (number.as_int() > 5)
      args.reject("interpolation", "a filter (give both sides as one tuple)");
    return kByNumber[args.integer("interpolation", 0, 3)];
  }
  return args.choice<Filter>("interpolation", {{"nearest", Filter::kNearest},
                                               {"nearest-exact", Filter::kNearest},
                                               {"bilinear", Filter::kBilinear},
                                               {"bicubic", Filter::kBicubic},
                                               {"lanczos", Filter::kLanczos}});
}

bool all_within(const std::vector<int64_t>& values, int64_t min, int64_t max) {
  return std::ranges::all_of(values, [&](int64_t value) { return value >= min && value <= max; });
}

}  // namespace

Parameter size_parameter() {
  return {"size", "int | Sequence[int]", kRequired,
          "The result's (height, width), or one number for a square."};
}

Size read_size(const Args& args) {
  const std::vector<int64_t> sides = args.integers("size");
  if (sides.empty() || sides.size() > 2 || !all_within(sides, 1, kMaxArgumentSide)) {
    args.reject("size", fmt::format("one or two integers from 1 to {}", kMaxArgumentSide));
  }
  return {static_cast<int>(sides.front()), static_cast<int>(sides.back())};
}

Parameter Interpolation::filter_parameter() {
  return {"interpolation", "str | int | Enum", "bilinear",
          R"("nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant )"
          R"(for one. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors.)"};
}

Parameter Interpolation::antialias_parameter() {
  return {"antialias", "bool | None", true,
          "Whether to filter when shrinking. False does as torchvision does on tensors."};
}

Interpolation::Interpolation(const Args& args)
    : filter_(read_filter(args)), antialias_(!args.has("antialias") || args.boolean("antialias")) {}

void Interpolation::resize(Draft& draft, Size size) const {
  if (draft.pixels().type().size == size) return;
  const Filter filter = draft.field.kind == Kind::kMask ? Filter::kNearest : filter_;
  draft.pixels().append(Resample{size, filter, antialias_});
}

Margins Margins::read(const Args& args) {
  const std::vector<int64_t> sides = args.integers("padding");
  if ((sides.size() != 1 && sides.size() != 2 && sides.size() != 4) ||
      !all_within(sides, -kMaxArgumentSide, kMaxArgumentSide)) {
    args.reject("padding", fmt::format("one, two or four integers up to {}", kMaxArgumentSide));
  }
  const auto side = [&](size_t i) { return static_cast<int>(sides[i % sides.size()]); };
  return {side(0), side(1), side(2), side(3)};
}

Parameter Padding::fill_parameter() {
  return {
      "fill", "float | Sequence[float] | Mapping[str, float | Sequence[float]] | None", 0,
      "The constant to pad with: one value, one for each channel, or a dict of those by field."};
}

Parameter Padding::mode_parameter() {
  return {"padding_mode", "str", "constant", R"("constant", "edge", "reflect" or "symmetric".)"};
}

Padding::Padding(const Args& args)
    : owner_(args.owner()),
      border_(args.choice<Border>("padding_mode", {{"constant", Border::kConstant},
                                                   {"edge", Border::kEdge},
                                                   {"reflect", Border::kReflect},
                                                   {"symmetric", Border::kSymmetric}})) {
  if (args["fill"].is_dict()) {
    const Args by_field(owner_ + " fill", args["fill"]);
    for (const auto& [field, value] : args["fill"].as_dict()) {
      fill_by_field_.set(field, by_field.numbers(field));
    }
  } else if (args.has("fill")) {
    fill_ = args.numbers("fill");
  }
}

std::vector<double> Padding::fill_for(const std::string& field, const ImageType& type) const {
  const std::vector<double>* fill = fill_by_field_.find(field);
  if (fill == nullptr) fill = &fill_;
  if (fill->size() > 1 && std::ssize(*fill) != type.channels) {
    fail<DataError>("{}: fill has {} values, but \"{}\" has {} channels; give one, or one for each",
                    owner_, fill->size(), field, type.channels);
  }
  const bool bounded = type.dtype == DType::kUint8 || type.dtype == DType::kUint16;
  for (const double value : *fill) {
    if (bounded && (value < 0 || value > white_level(type.dtype))) {
      fail<DataError>("{}: fill must be from 0 to {} for the {} field \"{}\", got {}", owner_,
                      white_level(type.dtype), dtype_name(type.dtype), field, value);
    }
  }
  return *fill;
}

void Padding::pad(const std::string& field, Chain& chain, Margins margins) const {
  // The crop comes first, so that a border mirrors only what is left.
  const Margins crop{std::min(margins.left, 0), std::min(margins.top, 0),
                     std::min(margins.right, 0), std::min(margins.bottom, 0)};
  const Size before = chain.type().size;
  const Size kept = crop.around(before);
  if (kept.height < 1 || kept.width < 1) {
    fail<DataError>("{}: negative padding leaves nothing of a {}x{} image", owner_, before.height,
                    before.width);
  }
  if (kept != before) chain.append(Copy{Rect::at(-crop.top, -crop.left, kept)});
  const Size after = margins.around(before);
  if (after == kept) return;
  chain.append(Copy{.region = Rect::at(crop.top - margins.top, crop.left - margins.left, after),
                    .border = border_,
                    .fill = fill_for(field, chain.type())});
}

}  // namespace feedline
