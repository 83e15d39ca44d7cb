#include "plan/chain.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/rows.h"
#include "plan/dct_scaling.h"

namespace feedline {

Chain::Chain(Array bytes, const ImageHeader& header, int channels, DType dtype)
    : origin_(std::move(bytes)),
      header_(header),
      origin_type_{header.size, channels, dtype},
      type_(origin_type_) {}

Chain::Chain(Array pixels, Layout layout)
    : origin_(std::move(pixels)), origin_layout_(layout), layout_(layout) {
  Shape shape = origin_.shape();
  const auto usable = [](int64_t extent) { return extent >= 1 && extent <= kMaxSide; };
  // A stack of masks may be empty.
  const bool no_planes = layout == Layout::kCHW && shape.size() == 3 && shape[0] == 0;
  if (shape.size() < 2 || shape.size() > 3 ||
      !std::all_of(shape.begin() + (no_planes ? 1 : 0), shape.end(), usable)) {
    fail<DataError>("an image must have two or three dimensions and some pixels, got shape ({})",
                    fmt::join(shape, ", "));
  }
  has_channel_axis_ = shape.size() == 3;
  if (!has_channel_axis_) {
    shape.push_back(1);
  } else if (layout == Layout::kCHW) {
    std::ranges::rotate(shape, shape.begin() + 1);
  }
  origin_type_ = type_ = {{static_cast<int>(shape[0]), static_cast<int>(shape[1])},
                          static_cast<int>(shape[2]),
                          origin_.dtype()};
}

void Chain::mark_unpacked(std::shared_ptr<const jpeg::UnpackedStorage> storage) {
  if (!header_ || header_->codec != &kJpegCodec) jpeg::refuse_malformed_coefficients();
  header_->codec = &kUnpackedJpegCodec;
  storage_ = std::move(storage);
}

bool Chain::append_reduced(const Resample& resample) {
  const int reduction = choose_reduction(steps_, type_.size, resample);
  if (reduction == 1 || !header_) return false;
  const Size full = header_->size;
  std::vector<Primitive> primitives = rewrite_for_reduction(full, reduction, steps_, resample);
  header_->reduction = reduction;
  header_->size =
      origin_type_.size = {divide_up(full.height, reduction), divide_up(full.width, reduction)};
  type_ = origin_type_;
  steps_.clear();
  for (Primitive& primitive : primitives) append(std::move(primitive));
  return true;
}

void Chain::append(Primitive primitive) {
  const auto* resample = std::get_if<Resample>(&primitive);
  if (resample != nullptr && std::exchange(may_reduce_, false) && append_reduced(*resample)) return;
  constexpr size_t kUsualSteps = 1024 / sizeof(Step);  // malloc is fastest for blocks up to 1 KiB.
  steps_.reserve(kUsualSteps);
  const Step& step = steps_.emplace_back(Step{std::move(primitive), type_});
  type_ = output_type(step.primitive, step.input);
  has_channel_axis_ |= type_.channels > 1;
  if (std::max(type_.size.height, type_.size.width) > kMaxSide) {
    fail<DataError>("the image would be {}x{}, and the limit for a side is {}", type_.size.height,
                    type_.size.width, kMaxSide);
  }
}

void Chain::set_layout(Layout layout) {
  layout_ = layout;
  has_channel_axis_ = true;
}

void Chain::compute_so_far(Backend& backend) {
  if (!has_work()) return;
  const Chain work = planar();
  Array planes(type_.dtype, work.shape());
  backend.run(work, planes);
  resume_from(std::move(planes));
}

Chain Chain::planar() const {
  Chain copy = *this;
  copy.set_layout(Layout::kCHW);
  return copy;
}

void Chain::resume_from(Array planes) {
  origin_ = std::move(planes);
  origin_type_ = type_;
  origin_layout_ = Layout::kCHW;
  storage_.reset();
  header_.reset();
  steps_.clear();
  may_reduce_ = false;
}

Chain Chain::without_steps() const {
  Chain start = *this;
  start.steps_.clear();
  start.type_ = origin_type_;
  return start;
}

bool Chain::has_separate_planes() const {
  const auto moves_alike = [](const Step& step) {
    return std::visit(
        Overloaded{[](const Copy& copy) { return copy.fill.size() <= 1; },
                   [](const Warp& warp) { return warp.fill.size() <= 1; },
                   [](const Transpose&) { return true; }, [](const Resample&) { return true; },
                   [](const Convert&) { return true; }, [](const Morphology&) { return true; },
                   [](const Blur&) { return true; }, [](const auto&) { return false; }},
        step.primitive);
  };
  return !header_ && origin_.shape().size() == 3 && origin_layout_ == Layout::kCHW &&
         layout_ == Layout::kCHW && std::ranges::all_of(steps_, moves_alike);
}

Chain Chain::planes(int first, int count) const {
  Chain part = *this;
  part.restart_from(slice_rows(origin_, first, count));
  return part;
}

void Chain::keep_planes(std::span<const int64_t> kept) { restart_from(take_rows(origin_, kept)); }

void Chain::restart_from(Array planes) {
  origin_ = std::move(planes);
  origin_type_.channels = type_.channels = static_cast<int>(origin_.shape()[0]);
  for (Step& step : steps_) step.input.channels = type_.channels;
}

Shape Chain::shape() const {
  const auto check = [](Size size) {
    if (size.area() > kMaxPixels) {
      fail<DataError>("the image would be {}x{}, and the limit is {} pixels", size.height,
                      size.width, kMaxPixels);
    }
  };
  for (const Step& step : steps_) check(step.input.size);
  check(type_.size);
  if (type_.size.area() * type_.channels > 8 * kMaxPixels) {
    fail<DataError>("{} planes of {}x{} are too many to hold", type_.channels, type_.size.height,
                    type_.size.width);
  }
  const auto [height, width] = type_.size;
  if (!has_channel_axis_) return {height, width};
  if (layout_ == Layout::kCHW) return {type_.channels, height, width};
  return {height, width, type_.channels};
}

}  // namespace feedline
