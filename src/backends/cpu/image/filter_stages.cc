// The stages whose result depends on each pixel's neighbours.

#include "backends/cpu/image/color_kernels.h"
#include "backends/cpu/image/filter_kernels.h"
#include "backends/cpu/image/window_buffer.h"

namespace feedline::cpu {
namespace {

// Columns outside the image are mirrored after the vertical pass, so that pass need not compute
// them.
class BlurStage final : public WholeWindowStage {
 public:
  BlurStage(const Blur& blur, const StageSetup& setup)
      : WholeWindowStage(setup,
                         {reach(blur, setup.step.output_window).y, setup.step.input_window.x},
                         Border::kReflect),
        blur_(blur),
        image_width_(setup.step.input_size.width),
        inside_(setup.step.input_window.x),
        reach_(reach(blur, setup.step.output_window).x),
        words_(Strip::allocate(setup.arena, {kStripRows, 2 * (kMirrorGroup + reach_.length())},
                               channels())
                   .shifted(2 * kMirrorGroup)) {}

 private:
  Strip words_from(int x, int rows) const {
    return words_.slice(0, rows).shifted(2 * (x - reach_.begin));
  }

  void make_strip(int y, int x, const Strip& out) override {
    kernels_.blur_down(input().from(y, inside_.begin, out.rows),
                       words_from(inside_.begin, out.rows), channels(), inside_.length(),
                       blur_.down);
    mirror({reach_.begin, inside_.begin}, out.rows);
    mirror({inside_.end, reach_.end}, out.rows);
    kernels_.blur_across(words_from(x, out.rows), out, channels(), width(), blur_.across);
  }

  void mirror(Span side, int rows) const {
    if (side.length() == 0) return;
    const int padded = round_up(side.length(), kMirrorGroup);
    if (padded < inside_.length()) {
      const bool left = side.begin < 0;
      kernels_.mirror_words(words_from(left ? 0 : image_width_ - 1, rows), channels(),
                            left ? -padded : padded);
      return;
    }
    for (int x = side.begin; x < side.end; ++x) {
      const Strip from = words_from(border_source(x, image_width_, Border::kReflect), rows);
      const Strip to = words_from(x, rows);
      for (int c = 0; c < channels(); ++c) {
        for (int y = 0; y < rows; ++y) std::copy_n(from.row(c, y), 2, to.row(c, y));
      }
    }
  }

  FilterKernels kernels_ = filter_kernels();
  const Blur& blur_;
  int image_width_;
  Span inside_;
  Span reach_;
  Strip words_;
};

// Repeating the edge adds no new value to a box, so it is the same as ignoring what lies outside.
class MorphologyStage final : public WholeWindowStage {
 public:
  MorphologyStage(const Morphology& morphology, const StageSetup& setup)
      : WholeWindowStage(setup, reach(morphology, setup.step.output_window), Border::kEdge),
        morphology_(morphology),
        columns_(width() + morphology.box.width - 1),
        halfway_(Strip::allocate(setup.arena, {kStripRows, columns_}, channels())) {}

 private:
  void make_strip(int y, int x, const Strip& out) override {
    const auto [box, largest] = morphology_;
    const Strip in = input().from(y - box.height / 2, x - box.width / 2, out.rows);
    kernels_.extreme(in, halfway_, channels(), columns_, box.height, in.row_stride, largest);
    kernels_.extreme(halfway_.slice(0, out.rows), out, channels(), width(), box.width, 1, largest);
  }

  FilterKernels kernels_ = filter_kernels();
  const Morphology& morphology_;
  int columns_;
  Strip halfway_;
};

class SharpeningStage final : public WholeWindowStage {
 public:
  SharpeningStage(const Blend& blend, const StageSetup& setup)
      : WholeWindowStage(setup, reach(blend, setup.step.output_window), Border::kEdge),
        factor_(blend.factor),
        image_(setup.step.input_size) {}

 private:
  void make_strip(int y, int x, const Strip& out) override {
    const Strip in = input().from(y, x, out.rows);
    filter_kernels().smooth(in, out, channels(), width());
    color_kernels().blend(in, out, out, channels(), width(), factor_);
    // The image's edges stay as they were.
    for (int c = 0; c < channels(); ++c) {
      for (int row = 0; row < out.rows; ++row) {
        const uint8_t* from = in.row(c, row);
        uint8_t* to = out.row(c, row);
        if (y + row == 0 || y + row == image_.height - 1) std::copy_n(from, width(), to);
        if (x == 0) to[0] = from[0];
        if (x + width() == image_.width) to[width() - 1] = from[width() - 1];
      }
    }
  }

  int32_t factor_;
  Size image_;
};

}  // namespace

std::unique_ptr<Stage> make_stage(const Blur& blur, const StageSetup& setup) {
  return std::make_unique<BlurStage>(blur, setup);
}

std::unique_ptr<Stage> make_stage(const Morphology& morphology, const StageSetup& setup) {
  return std::make_unique<MorphologyStage>(morphology, setup);
}

std::unique_ptr<Stage> make_sharpening_stage(const Blend& blend, const StageSetup& setup) {
  return std::make_unique<SharpeningStage>(blend, setup);
}

}  // namespace feedline::cpu
