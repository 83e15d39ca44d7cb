#include "executors/cuda/kernels/image/resample.h"

#include "executors/cuda/host/lowering/image/stage.h"
#include "plan/resample_axis.h"

namespace feedline::cuda::image {
namespace {

/// One direction of a step.
struct Direction {
  ResampleAxis axis;
  int in_extent;
  int out_extent;
  Span inputs;
  Span outputs;
};

struct SentWeights {
  Buffer taps;
  Buffer weights;
};

template <typename Weight>
SentWeights send_weights(GpuProgram& program, const Direction& direction) {
  std::vector<Taps> list;
  list.reserve(direction.outputs.length());
  std::vector<Weight> weights;
  std::vector<double> scratch;  // NOLINT(misc-const-correctness): only one Weight uses it
  for (int at = direction.outputs.begin; at < direction.outputs.end; ++at) {
    const Span taps = direction.axis.taps(at);
    const auto first = static_cast<int32_t>(weights.size());
    list.push_back({taps.begin - direction.inputs.begin, taps.length(), first});
    weights.resize(first + taps.length());
    if constexpr (std::is_same_v<Weight, double>) {
      direction.axis.weights(at, std::span(weights).subspan(first));
    } else {
      scratch.resize(taps.length());
      direction.axis.fixed_weights(at, taps, scratch, &weights[first]);
    }
  }
  return {program.input(std::move(list)), program.input(std::move(weights))};
}

/// Returns an upper bound on the number of taps of any output.
int most_taps(const Direction& direction, bool antialias) {
  if (direction.axis.is_plain_bilinear()) {
    return std::max(antialias ? 2 * direction.in_extent / direction.out_extent : 0, 2) + 1;
  }
  int most = 0;
  for (int at = direction.outputs.begin; at < direction.outputs.end; ++at) {
    most = std::max(most, direction.axis.taps(at).length());
  }
  return most;
}

/// An axis of ResizeBytes, without its addresses.
struct PendingAxis {
  ResizeBytes::Axis axis;
  std::optional<SentWeights> sent;

  PendingAxis(GpuProgram& program, const Direction& direction, bool antialias)
      : axis{nullptr,
             nullptr,
             direction.in_extent,
             direction.out_extent,
             direction.inputs.begin,
             direction.outputs.begin,
             antialias} {
    if (!direction.axis.is_plain_bilinear()) sent = send_weights<int16_t>(program, direction);
  }

  ResizeBytes::Axis with_addresses(const Addresses& at) const {
    ResizeBytes::Axis complete = axis;
    if (sent) {
      complete.taps = at(sent->taps);
      complete.weights = at(sent->weights);
    }
    return complete;
  }
};

/// Adds one pass for both directions. Returns false, and adds none, if an output has too many taps.
bool resize_in_one_pass(GpuProgram& program, const Image& in, const Target& out,
                        const Direction& down, const Direction& across, bool antialias) {
  const int taps_down = most_taps(down, antialias);
  if (std::max(taps_down, most_taps(across, antialias)) > ResizeBytes::kMaxTaps) return false;
  // Each further output row starts `step()` input rows later. Rounding may add two input rows in
  // total.
  const double further_rows = (ResizeBytes::kMaxInputRows - taps_down - 2) / down.axis.step();
  const int rows = static_cast<int>(std::min<double>(1 + further_rows, Tile::kMaxRows));
  const Tiles tiles(out.image.type.size, in.type.channels, rows);
  const PendingAxis y(program, down, antialias);
  const PendingAxis x(program, across, antialias);
  program.pass<ResizeBytes>(tiles.count(), [=](const Addresses& at) {
    return ResizeBytes::Job{in.source(at), out.sink(at), tiles, y.with_addresses(at),
                            x.with_addresses(at)};
  });
  return true;
}

void resample_along(GpuProgram& program, const Image& in, const Target& out,
                    const Direction& direction, bool down) {
  const Tiles tiles = out.image.tiles();
  with_kernel<ResampleBytes, ResampleNumbers>(in, [&]<typename Kernel>(Kernel) {
    const SentWeights sent = send_weights<typename Kernel::Weight>(program, direction);
    program.pass<Kernel>(tiles.count(), [=](const Addresses& at) -> typename Kernel::Job {
      return {in.source(at), out.sink(at), tiles, at(sent.taps), at(sent.weights), down};
    });
  });
}

}  // namespace

Image lower_step(const Resample& resample, Stage& stage) {
  if (resample.filter == Filter::kNearest) return lower_nearest(resample, stage);
  const PlannedStep& step = stage.step;
  const Direction down{ResampleAxis::down(resample, step.input_size), step.input_size.height,
                       resample.size.height, step.input_window.y, step.output_window.y};
  const Direction across{ResampleAxis::across(resample, step.input_size), step.input_size.width,
                         resample.size.width, step.input_window.x, step.output_window.x};
  const Image& in = stage.in;
  const Target out = stage.take_target();
  if (in.has_bytes() &&
      resize_in_one_pass(stage.program, in, out, down, across, resample.antialias)) {
    return out.image;
  }
  ImageType type = in.type;
  type.size.width = across.outputs.length();
  const Image narrowed = Image::scratch(stage.program, type);
  resample_along(stage.program, in, {narrowed}, across, false);
  resample_along(stage.program, narrowed, out, down, true);
  return out.image;
}

}  // namespace feedline::cuda::image
