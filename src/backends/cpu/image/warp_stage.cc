#include <algorithm>
#include <bit>

#include "backends/cpu/image/warp_kernels.h"

namespace feedline::cpu {
namespace {

constexpr int kMargin = WarpAxis::kMargin;
// Narrow images are warped several rows at a time, as long as their taps fit the L1 cache.
constexpr int kPointsAtOnce = 512;

Texture allocate_texture(Size size, int channels, Arena& arena) {
  const int32_t stride = size.width + 2 * kMargin;
  const auto pixels =
      arena.array<uint32_t>(int64_t{stride} * (size.height + 2 * kMargin) + kRowSlack);
  return {pixels.data() + int64_t{kMargin} * stride + kMargin, stride, channels};
}

/// Computes one coordinate (x or y) of the input points for a window of the output, one `block` at
/// a time.
class Points {
 public:
  Points(const WarpAxis& axis, Rect window, Size block, Arena& arena)
      : axis_(axis),
        columns_(window.x),
        kernels_bound_(kernels_can_bound(window)),
        stride_(kernels_bound_ && axis.is_affine() ? 0 : block.width),
        terms_(arena.array<int32_t>(stride_ == 0 ? block.width : block.area())) {
    std::ranges::fill(terms_, 0);
    if (stride_ != 0) return;
    // Terms are relative to the window's first column, so that each fits 32 bits whenever their sum
    // does.
    first_term_ = axis.column_term(columns_.begin);
    for (int x = 0; x < window.x.length(); ++x) {
      terms_[x] = static_cast<int32_t>(axis.column_term(window.x.begin + x) - first_term_);
    }
  }

  Coordinates of(Span rows, const WarpKernels& kernels) {
    for (int i = 0; i < rows.length(); ++i) {
      const int y = rows.begin + i;
      int32_t* terms = &terms_[i * stride_];
      if (stride_ == 0) {
        row_terms_[i] = static_cast<int32_t>(axis_.row_term(y) + first_term_);
      } else if (kernels_bound_) {
        kernels.project(axis_, y, columns_, terms);
      } else {
        for (int x = 0; x < columns_.length(); ++x) terms[x] = axis_.at(y, columns_.begin + x);
      }
    }
    return {terms_.data(), stride_, row_terms_.data(), axis_.lowest(), axis_.highest()};
  }

 private:
  // Returns whether the vector kernels can bound every point, which takes at most one reflection.
  // Only for an affine map do the window's corners tell that.
  bool kernels_can_bound(Rect window) const {
    if (!axis_.is_affine()) return !axis_.mirrors();
    constexpr int64_t kWidest = (int64_t{1} << 30) - 1;
    const int64_t period = 2 * (int64_t{axis_.highest()} - axis_.lowest());
    const int64_t limit = axis_.mirrors() ? std::min(period, kWidest) : kWidest;
    for (const int y : {window.y.begin, window.y.end - 1}) {
      for (const int x : {window.x.begin, window.x.end - 1}) {
        if (std::abs(axis_.unbounded(y, x) - axis_.lowest()) > limit) return false;
      }
    }
    return true;
  }

  WarpAxis axis_;
  Span columns_;
  bool kernels_bound_;
  int64_t stride_;
  std::span<int32_t> terms_;
  std::array<int32_t, kStripRows> row_terms_{};
  int64_t first_term_ = 0;
};

class WarpStage final : public Stage {
 public:
  WarpStage(const Warp& warp, const StageSetup& setup)
      : warp_(warp),
        image_(setup.step.input_size),
        window_(setup.step.output_window),
        texture_(allocate_texture(image_, setup.channels, setup.arena)),
        block_(block_for(window_.x.length())),
        xs_(WarpAxis::across(warp, image_), window_, block_, setup.arena),
        ys_(WarpAxis::down(warp, image_), window_, block_, setup.arena),
        taps_{setup.arena.array<int32_t>(block_.area()).data(),
              setup.arena.array<int32_t>(block_.area()).data(),
              setup.arena.array<int32_t>(block_.area()).data()},
        out_(Strip::allocate(setup.arena, {kStripRows, window_.x.length()}, setup.channels)),
        next_(setup.next) {}

  void push(const Strip& strip) override {
    kernels_.interleave(strip, image_.width, texture_, received_);
    received_ += strip.rows;
    if (received_ < image_.height) return;
    fill_margin();
    for (int y = window_.y.begin; y < window_.y.end; y += kStripRows) {
      const Strip out = out_.slice(0, std::min(kStripRows, window_.y.end - y));
      for (int row = 0; row < out.rows; row += block_.height) {
        make_block(y + row, out.slice(row, std::min(block_.height, out.rows - row)));
      }
      next_.push(out);
    }
  }

 private:
  static Size block_for(int width) {
    const int padded = round_up(width, kPointGroup);
    return {std::clamp(kPointsAtOnce / padded, 1, kStripRows), padded};
  }

  void make_block(int y, const Strip& out) {
    const Span rows{y, y + out.rows};
    const bool nearest = warp_.filter == Filter::kNearest;
    kernels_.locate(xs_.of(rows, kernels_), ys_.of(rows, kernels_), mirrors(warp_.border),
                    nearest ? WarpAxis::kOne / 2 : 0, {out.rows, block_.width}, texture_.stride,
                    taps_);
    const auto smooth = warp_.filter == Filter::kBicubic ? kernels_.bicubic : kernels_.bilinear;
    (nearest ? kernels_.nearest : smooth)(texture_, taps_, block_.width, out);
  }

  void fill_margin() const {
    const auto fill = std::bit_cast<uint32_t>(pixel_of(warp_.fill, texture_.channels));
    const Texture texture = texture_;  // A local copy, which the stores below cannot alias.
    const auto [height, width] = image_;
    for (const int first : {-kMargin, width}) {
      std::array<int, kMargin> sources{};
      for (int i = 0; i < kMargin; ++i) sources[i] = border_source(first + i, width, warp_.border);
      for (int y = 0; y < height; ++y) {
        uint32_t* row = texture.row(y);
        if (sources[0] < 0) {
          std::fill_n(row + first, kMargin, fill);
        } else {
          for (int i = 0; i < kMargin; ++i) row[first + i] = row[sources[i]];
        }
      }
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
  Size block_;
  Points xs_;
  Points ys_;
  Taps taps_;
  Strip out_;
  Stage& next_;
  int received_ = 0;
};

}  // namespace

std::unique_ptr<Stage> make_stage(const Warp& warp, const StageSetup& setup) {
  if (auto zoom = make_zoom_stage(warp, setup)) return zoom;
  return std::make_unique<WarpStage>(warp, setup);
}

}  // namespace feedline::cpu
