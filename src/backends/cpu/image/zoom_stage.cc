// A bilinear Warp whose axes do not mix, such as a zoom. It has the arithmetic of any other, but
// works on whole rows, which is several times faster than point by point.

#include <algorithm>

#include "backends/cpu/image/warp_kernels.h"
#include "plan/arithmetic.h"

namespace feedline::cpu {
namespace {

/// The two inputs of one output along an axis, each -1 for the fill, and the second one's share.
struct Between {
  int before;
  int after;
  int16_t gone;

  Between(int32_t coordinate, int extent, Border border)
      : before(coordinate >> WarpAxis::kBits),
        after(before + 1),
        gone(static_cast<int16_t>(coordinate & (WarpAxis::kOne - 1))) {
    if (before >= 0 && after < extent) return;
    before = border_source(before, extent, border);
    after = border_source(after, extent, border);
  }
};

// Nothing if some group's inputs lie further apart than one shuffle reaches.
std::optional<RowZoom> lay_out(const Warp& warp, const StageSetup& setup) {
  const Span columns = setup.step.output_window.x;
  const int extent = setup.step.input_size.width;
  const WarpAxis axis = WarpAxis::across(warp, setup.step.input_size);
  const int width = round_up(columns.length(), kPointGroup);
  const auto starts = setup.arena.array<int32_t>(width / RowZoom::kGroup);
  const auto before = setup.arena.array<int16_t>(width);
  const auto after = setup.arena.array<int16_t>(width);
  const auto gone = setup.arena.array<int16_t>(width);
  for (int first = 0; first < width; first += RowZoom::kGroup) {
    int low = extent - 1;
    int high = 0;
    for (int x = first; x < first + RowZoom::kGroup; ++x) {
      const Between taps(axis.at(0, std::min(columns.begin + x, columns.end - 1)), extent,
                         warp.border);
      before[x] = static_cast<int16_t>(taps.before);
      after[x] = static_cast<int16_t>(taps.after);
      gone[x] = taps.gone;
      for (const int source : {taps.before, taps.after}) {
        if (source >= 0) low = std::min(low, source);
        high = std::max(high, source);
      }
    }
    if (high - low >= 16) return std::nullopt;
    starts[first / RowZoom::kGroup] = low;
    for (int x = first; x < first + RowZoom::kGroup; ++x) {
      for (int16_t* source : {&before[x], &after[x]}) {
        if (*source >= 0) *source = static_cast<int16_t>(*source - low);
      }
    }
  }
  return RowZoom{width, starts.data(), before.data(), after.data(), gone.data()};
}

class ZoomStage final : public Stage {
 public:
  ZoomStage(const Warp& warp, const RowZoom& across, const StageSetup& setup)
      : border_(warp.border),
        channels_(setup.channels),
        height_(setup.step.input_size.height),
        rows_(setup.step.output_window.y),
        fill_(pixel_of(warp.fill, channels_)),
        across_(across),
        down_(WarpAxis::down(warp, setup.step.input_size)),
        // The row before the first holds the fill.
        words_(Strip::allocate(setup.arena, {height_ + 1, 2 * across.width}, channels_)
                   .slice(1, height_)),
        out_(Strip::allocate(setup.arena, {kStripRows, across.width}, channels_)),
        next_(setup.next) {}

  void push(const Strip& strip) override {
    kernels_.zoom_across(strip, words_.slice(received_, strip.rows), channels_, across_, fill_);
    received_ += strip.rows;
    if (received_ < height_) return;
    for (int c = 0; c < channels_ && border_ == Border::kConstant; ++c) {
      std::fill_n(reinterpret_cast<int16_t*>(words_.row(c, -1)), across_.width,
                  fill_[c] << kWarpValueBits);
    }
    for (int y = rows_.begin; y < rows_.end; y += kStripRows) {
      const Strip out = out_.slice(0, std::min(kStripRows, rows_.end - y));
      std::array<RowPair, kStripRows> pairs{};
      for (int row = 0; row < out.rows; ++row) {
        const Between taps(down_.at(y + row, 0), height_, border_);
        pairs[row] = {taps.before, taps.after, taps.gone};
      }
      kernels_.zoom_down(words_, out, channels_, across_.width, pairs.data());
      next_.push(out);
    }
  }

 private:
  WarpKernels kernels_ = warp_kernels();
  Border border_;
  int channels_;
  int height_;
  Span rows_;
  Pixel fill_;
  RowZoom across_;
  WarpAxis down_;
  Strip words_;
  Strip out_;
  Stage& next_;
  int received_ = 0;
};

}  // namespace

std::unique_ptr<Stage> make_zoom_stage(const Warp& warp, const StageSetup& setup) {
  const Matrix& map = warp.to_input;
  const bool separable = map == Matrix{map[0], 0, map[2], 0, map[4], map[5], 0, 0, 1};
  if (!separable || warp.filter != Filter::kBilinear) return nullptr;
  const std::optional<RowZoom> across = lay_out(warp, setup);
  return across ? std::make_unique<ZoomStage>(warp, *across, setup) : nullptr;
}

}  // namespace feedline::cpu
