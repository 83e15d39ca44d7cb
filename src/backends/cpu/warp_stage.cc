#include <algorithm>
#include <bit>

#include "backends/cpu/warp_kernels.h"

namespace feedline::cpu {
namespace {

constexpr int kMargin = WarpAxis::kMargin;

Texture allocate_texture(Size size, int channels, Arena& arena) {
  const int32_t stride = size.width + 2 * kMargin;
  const auto pixels =
      arena.array<uint32_t>(int64_t{stride} * (size.height + 2 * kMargin) + kRowSlack);
  return {pixels.data() + int64_t{kMargin} * stride + kMargin, stride, channels};
}

/// One coordinate of the points that a window of the output takes, a row at a time.
class Points {
 public:
  Points(const WarpAxis& axis, Rect window, Arena& arena)
      : axis_(axis),
        columns_(window.x),
        terms_(arena.array<int32_t>(columns_.length() + kPointSlack)),
        near_(stays_near(window)) {
    std::ranges::fill(terms_.last(kPointSlack), 0);
    if (!near_ || !axis_.is_affine()) return;
    // From the window's first column, so that each term fits 32 bits as their sum does.
    first_term_ = axis_.column_term(columns_.begin);
    for (int x = 0; x < columns_.length(); ++x) {
      terms_[x] = static_cast<int32_t>(axis_.column_term(columns_.begin + x) - first_term_);
    }
  }

  RowOfPoints row(int y, const WarpKernels& kernels) const {
    int32_t row_term = 0;
    if (!near_) {
      for (int x = 0; x < columns_.length(); ++x) terms_[x] = axis_.at(y, columns_.begin + x);
    } else if (axis_.is_affine()) {
      row_term = static_cast<int32_t>(axis_.row_term(y) + first_term_);
    } else {
      kernels.project(axis_, y, columns_, terms_.data());
    }
    return {terms_.data(), row_term, axis_.lowest(), axis_.highest()};
  }

 private:
  // Whether the kernels can settle every point. Only an affine map is bounded by its corners.
  bool stays_near(Rect window) const {
    if (!axis_.is_affine()) return !axis_.mirrors();
    constexpr int64_t kWidest = (int64_t{1} << 30) - 1;
    const int64_t period = 2 * (int64_t{axis_.highest()} - axis_.lowest());
    const int64_t limit = axis_.mirrors() ? std::min(period, kWidest) : kWidest;
    for (const int y : {window.y.begin, window.y.end - 1}) {
      for (const int x : {window.x.begin, window.x.end - 1}) {
        if (std::abs(axis_.unsettled(y, x) - axis_.lowest()) > limit) return false;
      }
    }
    return true;
  }

  WarpAxis axis_;
  Span columns_;
  std::span<int32_t> terms_;
  bool near_;
  int64_t first_term_ = 0;
};

class WarpStage final : public Stage {
 public:
  WarpStage(const Warp& warp, const StageSetup& setup)
      : warp_(warp),
        image_(setup.step.input_size),
        window_(setup.step.output_window),
        texture_(allocate_texture(image_, setup.channels, setup.arena)),
        xs_(WarpAxis::across(warp, image_), window_, setup.arena),
        ys_(WarpAxis::down(warp, image_), window_, setup.arena),
        out_(setup) {}

  void push(const Strip& strip) override {
    kernels_.interleave(strip, image_.width, texture_, received_);
    received_ += strip.rows;
    if (received_ < image_.height) return;
    fill_margin();
    WarpKernels::Sampler sample = kernels_.bilinear;
    if (warp_.filter == Filter::kNearest) sample = kernels_.nearest;
    if (warp_.filter == Filter::kBicubic) sample = kernels_.bicubic;
    for (int y = window_.y.begin; y < window_.y.end; ++y, out_.finish_row()) {
      sample(texture_, xs_.row(y, kernels_), ys_.row(y, kernels_), mirrors(warp_.border),
             window_.x.length(), out_.row(0), out_.plane_stride());
    }
  }

 private:
  void fill_margin() const {
    const auto fill = std::bit_cast<uint32_t>(pixel_of(warp_.fill, texture_.channels));
    const Texture texture = texture_;  // A copy, which the stores below cannot change.
    const auto [height, width] = image_;
    for (int i = 0; i < 2 * kMargin; ++i) {
      const int x = i < kMargin ? i - kMargin : width + i - kMargin;
      const int source = border_source(x, width, warp_.border);
      for (int y = 0; y < height; ++y)
        texture.row(y)[x] = source < 0 ? fill : texture.row(y)[source];
    }
    for (int i = 0; i < 2 * kMargin; ++i) {
      const int y = i < kMargin ? i - kMargin : height + i - kMargin;
      const int source = border_source(y, height, warp_.border);
      if (source < 0) {
        std::fill_n(texture.row(y) - kMargin, texture.stride, fill);
      } else {
        std::copy_n(texture.row(source) - kMargin, texture.stride, texture.row(y) - kMargin);
      }
    }
  }

  WarpKernels kernels_ = warp_kernels();
  const Warp& warp_;
  Size image_;
  Rect window_;
  Texture texture_;
  Points xs_;
  Points ys_;
  StripBuilder out_;
  int received_ = 0;
};

}  // namespace

std::unique_ptr<Stage> make_stage(const Warp& warp, const StageSetup& setup) {
  return std::make_unique<WarpStage>(warp, setup);
}

}  // namespace feedline::cpu
