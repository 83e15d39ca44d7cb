#pragma once

#include "backends/cpu/image/row_kernels.h"
#include "backends/cpu/image/strip.h"

namespace feedline::cpu {

/// Gathers a whole input window, for a stage that cannot work from top to bottom.
class WindowBuffer {
 public:
  explicit WindowBuffer(const StageSetup& setup)
      : WindowBuffer(setup, setup.step.input_window, Border::kEdge) {}
  /// Holds all of `extent`. What lies outside the image is filled by `border`, which must not be
  /// constant.
  WindowBuffer(const StageSetup& setup, Rect extent, Border border);

  /// Appends a strip. Returns whether the window is complete.
  bool add(const Strip& strip);

  const Strip& all() const { return all_; }
  /// Returns `count` rows, starting at pixel (y, x) of the image.
  Strip from(int y, int x, int count) const {
    return all_.slice(y - extent_.y.begin, count).shifted(x - extent_.x.begin);
  }

 private:
  void fill_border() const;

  RowKernels kernels_ = row_kernels();
  const PlannedStep& step_;
  Rect extent_;
  Border border_;
  Strip all_;
  int received_ = 0;
};

/// A stage that waits for its whole input, and then makes its output a strip at a time.
class WholeWindowStage : public Stage {
 public:
  WholeWindowStage(const StageSetup& setup, Rect extent, Border border);
  explicit WholeWindowStage(const StageSetup& setup)
      : WholeWindowStage(setup, setup.step.input_window, Border::kEdge) {}

  void push(const Strip& strip) final;

 protected:
  /// Called once, when the input is complete.
  virtual void analyze_input() {}
  /// Fills `out`, whose first pixel is at (y, x) of the image.
  virtual void make_strip(int y, int x, const Strip& out) = 0;

  const WindowBuffer& input() const { return input_; }
  int channels() const { return channels_; }
  /// Returns the width of the output window.
  int width() const { return window_.x.length(); }

 private:
  WindowBuffer input_;
  int channels_;
  Rect window_;
  Strip out_;
  Stage& next_;
};

}  // namespace feedline::cpu
