#include "executors/pim/dpu/parameters/copy.h"

#include "core/element.h"
#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {
namespace {

static_assert(static_cast<int>(Border::kEdge) == FL_BORDER_EDGE &&
              static_cast<int>(Border::kReflect) == FL_BORDER_REFLECT &&
              static_cast<int>(Border::kSymmetric) == FL_BORDER_SYMMETRIC);

FlCopyAxis lower_axis(const CopyAxis& axis, Span input, Span output) {
  return {axis.extent, to_dpu(input), to_dpu(axis.covered(output)), axis.flip};
}

bool lower_copy(const Copy& copy, const PlannedStep& step, Passes& passes) {
  const Rect in = step.input_window;
  const Rect out = step.output_window;
  FlCopy parameters{.y = lower_axis(CopyAxis::down(copy, step.input_size), in.y, out.y),
                    .x = lower_axis(CopyAxis::across(copy, step.input_size), in.x, out.x),
                    .channels = static_cast<uint16_t>(step.input_channels),
                    .border = static_cast<uint16_t>(copy.border)};
  for (int c = 0; c < step.input_channels; ++c) {
    store_element(parameters.fill, DType::kUint8, c, fill_of(copy.fill, c));
  }
  const int64_t bytes = image_bytes(out.size(), step.input_channels);
  const int64_t rows = int64_t{out.y.length()} * step.input_channels;
  // DMA and filling take about a cycle a byte. The rest is for bytes that are moved one at a time.
  const bool aligned = !copy.flip_x && parameters.x.taken.begin == in.x.begin;
  const Size moved = copy.border == Border::kConstant ? in.size() : out.size();
  const int64_t moving = aligned ? 0 : 3 * image_bytes(moved, step.input_channels) / 2;
  passes.push_back({.program = "copy",
                    .parameters = to_parameters(parameters),
                    .output_bytes = bytes,
                    .predicted_cycles = 150 * rows + bytes + moving});
  return true;
}

const Lowering<Copy, lower_copy> kRegistration;

}  // namespace
}  // namespace feedline::pim
