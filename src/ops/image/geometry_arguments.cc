#include "ops/image/geometry_arguments.h"

#include <algorithm>
#include <array>
#include <cmath>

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

std::vector<Filter> read_filters(const Args& args) {
  const Value& given = args["interpolation"];
  if (given.is_string() && given.as_string() == "random")
    return {Filter::kBilinear, Filter::kBicubic};
  if (!given.is_list() || given.as_list().empty()) return {read_filter(args)};
  std::vector<Filter> filters;
  for (const Value& item : given.as_list()) {
    filters.push_back(read_filter({args.owner(), Dict{{"interpolation", item}}}));
  }
  return filters;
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

Rect draw_position(Size size, Size within, Random& random) {
  const auto top = static_cast<int>(random.below(within.height - size.height + 1));
  const auto left = static_cast<int>(random.below(within.width - size.width + 1));
  return Rect::at(top, left, size);
}

Parameter Interpolation::filter_parameter() {
  return {"interpolation", "str | int | Enum | Sequence[str | int | Enum]", "bilinear",
          R"("nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or )"
          R"(Pillow's constant for one of them. "nearest" is Pillow's, which )"
          R"(torchvision calls "nearest-exact" on tensors. Given a list, each sample )"
          R"(draws one filter from it. "random" draws bilinear or bicubic, as in )"
          "timm."};
}

Parameter Interpolation::antialias_parameter() {
  return {
      "antialias", "bool | None", true,
      "Whether to antialias when shrinking. False behaves as it does in torchvision on tensors."};
}

Interpolation::Interpolation(const Args& args)
    : filters_(read_filters(args)),
      antialias_(!args.has("antialias") || args.boolean("antialias")) {}

Filter Interpolation::draw(Random& random) const {
  return filters_[filters_.size() == 1 ? 0 : random.below(std::ssize(filters_))];
}

bool Interpolation::may_be(Filter filter) const { return std::ranges::count(filters_, filter) > 0; }

void Interpolation::resize(LazyField& lazy, Size size, Filter filter) const {
  if (lazy.ensure_chain().type().size == size) return;
  if (lazy.field.kind == Kind::kMask) filter = Filter::kNearest;
  lazy.ensure_chain().append(Resample{size, filter, antialias_});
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

Parameter Fills::parameter(Value default_value, std::string_view doc) {
  if (doc.empty())
    doc =
        "The value for pixels outside the image: one number, one for each channel, or a dict of "
        "those by field name.";
  return {"fill", "float | Sequence[float] | Mapping[str, float | Sequence[float]] | None",
          std::move(default_value), doc};
}

Fills::Fills(const Args& args, std::string_view name)
    : what_(fmt::format("{}: {}", args.owner(), name)) {
  if (args[name].is_dict()) {
    const Args by_field(fmt::format("{} {}", args.owner(), name), args[name]);
    for (const auto& [field, value] : args[name].as_dict())
      by_field_.set(field, by_field.numbers(field));
  } else if (args.has(name)) {
    common_ = args.numbers(name);
  }
}

const Fill& Fills::of(const std::string& field) const {
  const Fill* own = by_field_.find(field);
  return own != nullptr ? *own : common_;
}

const Fill& Fills::of(const std::string& field, const ImageType& type) const {
  const Fill& fill = of(field);
  if (fill.size() > 1 && std::ssize(fill) != type.channels) {
    fail<DataError>("{} has {} values, but \"{}\" has {} channels; give one, or one for each",
                    what_, fill.size(), field, type.channels);
  }
  if (is_float(type.dtype)) return fill;
  const auto stored = [&](double value) {
    int64_t element = 0;
    store_element(&element, type.dtype, 0, value);
    return load_element(&element, type.dtype, 0);
  };
  for (const double value : fill) {
    if (stored(value) != value) {
      fail<DataError>("{} must be from {} to {}, and whole, for the {} field \"{}\", got {}", what_,
                      stored(-INFINITY), stored(INFINITY), dtype_name(type.dtype), field, value);
    }
  }
  return fill;
}

const Fill& Fills::of(const std::string& field, LazyField& lazy) const {
  static const Fill kZero;
  const bool left_out = lazy.field.kind == Kind::kMask && !is_by_field() &&
                        (common_.size() > 1 || lazy.is_mask_stack() || !for_masks_);
  ImageType type = lazy.ensure_chain().type();
  if (lazy.is_mask_stack()) type.channels = 1;  // Its planes are objects, not channels.
  return left_out ? kZero : of(field, type);
}

Parameter padding_mode_parameter(const char* default_value, bool keyword_only) {
  return {"padding_mode", "str", default_value,
          R"(How to fill pixels outside the image, as in `numpy.pad`: "constant", )"
          R"("edge", "reflect", or "symmetric", which reflects and repeats the edge )"
          "pixel.",
          keyword_only};
}

Border read_border(const Args& args) {
  if (args.values().find("padding_mode") == nullptr) return Border::kConstant;
  return args.choice<Border>("padding_mode", {{"constant", Border::kConstant},
                                              {"edge", Border::kEdge},
                                              {"reflect", Border::kReflect},
                                              {"symmetric", Border::kSymmetric}});
}

void Padding::pad(const std::string& field, LazyField& lazy, Margins margins) const {
  Chain& chain = lazy.ensure_chain();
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
                    .fill = fills_.of(field, lazy)});
}

}  // namespace feedline
