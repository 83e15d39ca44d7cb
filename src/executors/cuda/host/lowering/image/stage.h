#pragma once

#include <utility>

#include "executors/cuda/host/lowering/image/image.h"
#include "executors/cuda/host/lowering/lower.h"
#include "plan/plan.h"

namespace feedline::cuda::image {

/// One planned step, as it is lowered.
struct Stage {
  GpuProgram& program;
  const PlannedStep& step;
  /// The step's input window.
  Image in;
  /// Where the output goes, if this is the last step. `take_target` clears it.
  std::optional<Target> result;

  /// Returns where to write the output window. A step that needs no pass does not call this.
  Target take_target() {
    if (const auto target = std::exchange(result, std::nullopt)) return *target;
    ImageType type = output_type(*step.primitive, in.type);
    type.size = step.output_window.size();
    return {Image::scratch(program, type)};
  }

  /// Returns where the output window starts in `in`, for a step that moves no pixel.
  Point corner() const {
    return {step.output_window.y.begin - step.input_window.y.begin,
            step.output_window.x.begin - step.input_window.x.begin};
  }
};

// Each adds the step's passes, and returns its output window.
Image lower_step(const Copy& copy, Stage& stage);
Image lower_step(const Transpose& transpose, Stage& stage);
Image lower_step(const Resample& resample, Stage& stage);
Image lower_step(const Warp& warp, Stage& stage);
Image lower_step(const Blur& blur, Stage& stage);
Image lower_step(const Morphology& morphology, Stage& stage);
Image lower_step(const Lookup& lookup, Stage& stage);
Image lower_step(Levels levels, Stage& stage);
Image lower_step(const Blend& blend, Stage& stage);
Image lower_step(const Hue& hue, Stage& stage);
Image lower_step(const Gray& gray, Stage& stage);
Image lower_step(const PickChannels& pick, Stage& stage);
Image lower_step(const Erase& erase, Stage& stage);
Image lower_step(const Convert& convert, Stage& stage);
Image lower_step(const Normalize& normalize, Stage& stage);

Image lower_nearest(const Resample& resample, Stage& stage);

void write_image(GpuProgram& program, const Image& in, const Target& out);
/// Erases in `image`, which holds `window` of the image that `erase` refers to.
void erase_in_place(GpuProgram& program, const Erase& erase, const Image& image, Rect window);

/// Gives `target` a lookup table that applies the plan's pointwise steps to bytes. Returns false if
/// the table would be too large.
bool add_table(GpuProgram& program, const Plan& plan, Target& target);

/// Returns `window` of the chain's origin on the GPU. Sets `lowered.fell_back` if `cpu` had to
/// decode it.
Image read_origin(const Chain& chain, Rect window, Backend& cpu, IndexStore* indexes,
                  Lowered& lowered);

}  // namespace feedline::cuda::image
