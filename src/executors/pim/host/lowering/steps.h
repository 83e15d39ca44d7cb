#pragma once

#include <type_traits>
#include <vector>

#include "executors/pim/dpu/job.h"
#include "executors/pim/dpu/parameters/base.h"
#include "executors/pim/host/task.h"
#include "plan/plan.h"

// Turns image primitives into passes. The file for each kind of primitive registers its function
// here.

namespace feedline::pim {

using Passes = std::vector<Pass>;

/// Appends the passes that compute the step's output window from its input window. Both are uint8
/// images in MRAM, of exactly their window's size. Returns false if DPUs cannot run the step.
bool lower_step(const PlannedStep& step, Passes& passes);

using StepLowering = bool (*)(const PlannedStep&, Passes&);
/// Sets the function that lowers the alternative of Primitive whose index is `kind`.
void register_lowering(size_t kind, StepLowering lowering);

/// Defining a constant of this type registers `kLower` as the function that lowers a `Kind`.
template <typename Kind, bool (*kLower)(const Kind&, const PlannedStep&, Passes&)>
struct Lowering {
  Lowering() {
    register_lowering(Primitive(Kind{}).index(), [](const PlannedStep& step, Passes& passes) {
      return kLower(std::get<Kind>(*step.primitive), step, passes);
    });
  }
};

inline int64_t row_pitch(int64_t row_bytes) { return round_up<int64_t>(row_bytes, 8); }

/// Returns the bytes that an image takes in MRAM.
inline int64_t image_bytes(Size size, int channels, int value_bytes = 1) {
  return row_pitch(int64_t{size.width} * value_bytes) * size.height * channels;
}

inline FlSpan to_dpu(Span span) { return {span.begin, span.end}; }

/// Appends to a pass's parameters, and pads them to a multiple of 8 bytes.
void append_bytes(std::vector<uint8_t>& parameters, const void* data, size_t bytes);

template <typename Struct>
std::vector<uint8_t> to_parameters(const Struct& value) {
  static_assert(std::is_trivially_copyable_v<Struct> && sizeof value % 8 == 0);
  std::vector<uint8_t> parameters;
  append_bytes(parameters, &value, sizeof value);
  return parameters;
}

}  // namespace feedline::pim
