// The stages whose result depends on each pixel's neighbours.

#include "backends/cpu/color_kernels.h"
#include "backends/cpu/filter_kernels.h"
#include "backends/cpu/window_buffer.h"

namespace feedline::cpu {
namespace {

class BlurStage final : public WholeWindowStage {
 public:
  BlurStage(const Blur& blur, const StageSetup& setup)
      : WholeWindowStage(setup, reach(blur, setup.step.output_window), Border::kReflect),
        blur_(blur),
        margin_(static_cast<int>(blur.across.size())),
        words_(
            Strip::allocate(setup.arena, {kStripRows, 2 * (width() + 2 * margin_)}, channels())) {}

 private:
  void make_strip(int y, int x, const Strip& out) override {
    kernels_.blur_down(input().from(y, x - margin_, out.rows), words_, channels(),
                       width() + 2 * margin_, blur_.down);
    kernels_.blur_across(words_.slice(0, out.rows).shifted(2 * margin_), out, channels(), width(),
                         blur_.across);
  }

  FilterKernels kernels_ = filter_kernels();
  const Blur& blur_;
  int margin_;
  Strip words_;
};

// Repeating the edge adds no new value to a box, so it is the same as leaving the outside out.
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
