// The stage for a bilinear Warp that treats its two axes separately, such as a zoom. It has the
// same arithmetic as any warp, but works on whole rows, which is several times faster than point by
// point.

#include <algorithm>

#include "backends/cpu/image/warp_kernels.h"
#include "plan/arithmetic.h"

namespace feedline::cpu {
namespace {

TapPair taps_at(int32_t coordinate, int extent, Border border) {
  const int before = coordinate >> WarpAxis::kBits;
  const auto fraction = static_cast<int16_t>(coordinate & (WarpAxis::kOne - 1));
  if (before >= 0 && before + 1 < extent) return {before, before + 1, fraction};
  return {border_source(before, extent, border), border_source(before + 1, extent, border),
          fraction};
}

// Computes the horizontal taps. Returns nothing if some group's inputs do not fit one 16-byte load.
std::optional<RowZoom> lay_out(const Warp& warp, const StageSetup& setup) {
  const Span columns = setup.step.output_window.x;
  const int extent = setup.step.input_size.width;
  const WarpAxis axis = WarpAxis::across(warp, setup.step.input_size);
  const int width = round_up(columns.length(), kPointGroup);
  const auto starts = setup.arena.array<int32_t>(width / RowZoom::kGroup);
  const auto before = setup.arena.array<int16_t>(width);
  const auto after = setup.arena.array<int16_t>(width);
  const auto fraction = setup.arena.array<int16_t>(width);
  for (int first = 0; first < width; first += RowZoom::kGroup) {
    int low = extent - 1;
    int high = 0;
    for (int x = first; x < first + RowZoom::kGroup; ++x) {
      const TapPair taps =
          taps_at(axis.at(0, std::min(columns.begin + x, columns.end - 1)), extent, warp.border);
      before[x] = static_cast<int16_t>(taps.before);
      after[x] = static_cast<int16_t>(taps.after);
      fraction[x] = taps.fraction;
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
  return RowZoom{width, starts.data(), before.data(), after.data(), fraction.data()};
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
      std::array<TapPair, kStripRows> pairs{};
      for (int row = 0; row < out.rows; ++row) {
        pairs[row] = taps_at(down_.at(y + row, 0), height_, border_);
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
