#include "ops/image/image_operator.h"

#include <algorithm>

#include "core/element.h"
#include "core/fail.h"
#include "core/field_names.h"
#include "ops/detection/points.h"

namespace feedline {
namespace {

bool blends_values(const Step& step) {
  const auto* resample = std::get_if<Resample>(&step.primitive);
  const auto* warp = std::get_if<Warp>(&step.primitive);
  return (resample != nullptr && resample->filter != Filter::kNearest) ||
         (warp != nullptr && warp->filter != Filter::kNearest);
}

// An array that `field` names is an image, unless its name and type say that it holds classes.
void make_pixels(const std::string& name, LazyField& lazy) {
  const NameWords words(name);
  const bool is_whole = !is_float(lazy.field.array.dtype());
  const bool is_plane = lazy.field.array.shape().size() == 2;
  const bool is_colour =
      lazy.field.array.shape().size() == 3 && lazy.field.array.shape().back() == 3;
  const bool is_mask =
      (words.suggests_mask() && !is_colour) || (is_whole && is_plane && words.suggests_classes());
  lazy.may_be_mask =
      !is_mask && (words.suggests_mask() || (is_whole && is_plane && words.suggests_target()));
  lazy.field.kind = is_mask ? Kind::kMask : Kind::kImage;
}

}  // namespace

FillNames::FillNames(const Args& args) {
  if (!args["fill"].is_dict()) return;
  for (const auto& [name, value] : args["fill"].as_dict()) {
    // A recipe may name these two whether or not its data has them.
    if (name != "image" && name != "mask") names_.push_back(name);
  }
}

void FillNames::check(const Operator& step, const LazySample& sample) const {
  for (const std::string& name : names_) {
    if (sample.find(name) != nullptr) continue;
    fail<ConfigError>("{}: fill names \"{}\", but the fields are {}", step.name(), name,
                      sample.names());
  }
}

ImageOperator::ImageOperator(const Args& args) : Operator(args), fields_(read_field_names(args)) {}

ImageOperator::Targets ImageOperator::targets(LazySample& sample, bool move) const {
  Targets found;
  for (const std::string& wanted : fields_) {
    LazyField& lazy = field(sample, wanted);
    if (move && lazy.has_points()) continue;
    if (lazy.field.kind == Kind::kArray && lazy.field.array.shape().size() >= 2) {
      if (move) {
        refuse_undeclared_points(*this, wanted, lazy);
        make_pixels(wanted, lazy);
      } else {
        lazy.field.kind = Kind::kImage;
      }
    }
    if (!lazy.has_pixels()) {
      fail<ConfigError>("{}: the field \"{}\" is not an image{}", name(), wanted,
                        lazy.field.kind == Kind::kBytes ? " yet; put DecodeImage() first" : "");
    }
    found.push_back({wanted, lazy});
  }
  if (!fields_.empty() && found.empty()) {
    fail<ConfigError>("{}: field must name an image too, which gives the size", name());
  }
  if (!fields_.empty()) return found;

  for (auto& [key, lazy] : sample) {
    const Kind kind = lazy.field.kind;
    if (kind == Kind::kImage || (move && kind == Kind::kMask)) found.push_back({key, lazy});
    if (kind == Kind::kBytes && key == "image") {
      fail<ConfigError>("{}: the field \"image\" is not decoded; put DecodeImage() first", name());
    }
  }
  if (found.empty() && sample.find("image") != nullptr) {
    fail<ConfigError>("{}: \"image\" must be an array of two or three dimensions", name());
  }
  if (found.empty() && sample.find("audio") != nullptr) {
    fail<ConfigError>(
        "{}: it works on images; audio has steps of its own, such as RandomCropAudio, PadAudio and "
        "NormalizeAudio, and is float32 once decoded",
        name());
  }
  if (found.empty()) {
    fail<ConfigError>("{}: the sample has no image; set field= to one of {}", name(),
                      sample.names());
  }
  return found;
}

bool ImageOperator::works_on(std::string_view field) const {
  return fields_.empty() || std::ranges::find(fields_, field) != fields_.end();
}

void ImageOperator::require_uint8(const Target& target) const {
  const DType dtype = target.chain().type().dtype;
  if (dtype != DType::kUint8) {
    fail<DataError>("{}: \"{}\" must be uint8, got {}; put this step before ToTensor()", name(),
                    target.name, dtype_name(dtype));
  }
}

void ImageOperator::require_known_white(const Target& target) const {
  const DType dtype = target.chain().type().dtype;
  if (!has_known_white(dtype)) {
    fail<DataError>(R"({}: "{}" is {}, whose value for white is unknown; give uint8, uint16 or )"
                    "floats",
                    name(), target.name, dtype_name(dtype));
  }
}

void ImageOperator::require_gray_or_rgb(const Target& target) const {
  require_known_white(target);
  const int channels = target.chain().type().channels;
  if (channels != 1 && channels != 3) {
    fail<DataError>("{}: \"{}\" must be gray or RGB, but has {} channels", name(), target.name,
                    channels);
  }
}

// If `field=` is needed just to say which array is the image, the user has not chosen to leave the
// annotations unmoved, so that is an error.
void GeometricOperator::refuse_accidental_narrowing(LazySample& sample) const {
  const auto is_image = [](const auto& entry) { return entry.second.field.kind == Kind::kImage; };
  if (std::ranges::any_of(sample, is_image)) return;
  for (const auto& [key, lazy] : sample) {
    if (works_on(key) || !is_annotation(sample, key, lazy)) continue;
    fail<ConfigError>(
        "{}: \"{}\" would not move with the image; in place of field=, put Declare(image=...) "
        "first",
        name(), key);
  }
}

void GeometricOperator::apply(LazySample& sample, Context& context) const {
  if (has_field_argument()) refuse_accidental_narrowing(sample);
  Targets all = targets(sample, true);
  const Size size = all.front().chain().type().size;
  for (const Target& target : all) {
    const Size other = target.chain().type().size;
    if (other != size) {
      fail<DataError>(R"({}: "{}" is {}x{} but "{}" is {}x{}; they must be the same size)", name(),
                      all.front().name, size.height, size.width, target.name, other.height,
                      other.width);
    }
  }
  if (!has_field_argument()) check_unmoved_fields(*this, sample, size);
  fill_names_.check(*this, sample);
  Targets points;
  for (auto& [key, lazy] : sample) {
    if (!lazy.has_points() || !works_on(key)) continue;
    prepare_points(*this, key, lazy, size);
    points.push_back({key, lazy});
  }
  // The points follow an extra image without pixels, whose chain records only what this step does.
  std::optional<LazyField> canvas;
  if (!points.empty()) {
    const ImageType type = all.front().chain().type();
    canvas = LazyField{
        .field = {all.front().lazy.field.kind},
        .pending = Chain(Array(type.dtype, {type.channels, size.height, size.width}, nullptr),
                         Layout::kCHW)};
    all.push_back({all.front().name, *canvas});
  }
  move_annotated(all, size, context.random, points);
  for (const Target& target : points) {
    const Chain& moves = all.back().chain();
    finish_points(sample, target.lazy, moves.steps(), moves.type().size);
  }
  for (const Target& target : all) {
    if (target.lazy.may_be_mask && std::ranges::any_of(target.chain().steps(), blends_values)) {
      refuse_possible_mask(*this, target.name);
    }
  }
  if (size_rule() == SizeRule::kFollows) return;
  for (const Target& target : all) target.lazy.fixed_size = size_rule() == SizeRule::kFixed;
}

}  // namespace feedline
