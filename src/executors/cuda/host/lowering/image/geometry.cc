#include "executors/cuda/host/lowering/image/stage.h"
#include "executors/cuda/kernels/image/move.h"
#include "executors/cuda/kernels/image/warp.h"
#include "plan/resample_axis.h"

namespace feedline::cuda::image {
namespace {

/// The optional buffers of a GatherValues::Job.
struct Lists {
  std::optional<Buffer> channels = std::nullopt;
  std::optional<Buffer> rows = std::nullopt;
  std::optional<Buffer> columns = std::nullopt;
  std::optional<Buffer> fill = std::nullopt;
};

Image gather(GpuProgram& program, const Image& in, const Target& out, const Lists& lists) {
  const Tiles tiles = out.image.tiles();
  program.pass<GatherValues>(tiles.count(), [=](const Addresses& at) {
    return GatherValues::Job{in.source(at),
                             out.sink(at),
                             tiles,
                             address_or_null(at, lists.channels),
                             address_or_null(at, lists.rows),
                             address_or_null(at, lists.columns),
                             address_or_null(at, lists.fill)};
  });
  return out.image;
}

/// Adds an input that has `source(at)` for each of `outputs`, counted from the start of `inputs`.
/// The -1 that means the fill value stays negative.
template <typename Function>
Buffer send_sources(GpuProgram& program, Span inputs, Span outputs, Function source) {
  std::vector<int32_t> sources(outputs.length());
  for (int at = outputs.begin; at < outputs.end; ++at) {
    sources[at - outputs.begin] = source(at) - inputs.begin;
  }
  return program.input(std::move(sources));
}

template <typename Down, typename Across>
Lists send_sources(Stage& stage, Down down, Across across) {
  const Rect in = stage.step.input_window;
  const Rect out = stage.step.output_window;
  return {.rows = send_sources(stage.program, in.y, out.y, down),
          .columns = send_sources(stage.program, in.x, out.x, across)};
}

}  // namespace

void write_image(GpuProgram& program, const Image& in, const Target& out) {
  if (!in.has_bytes()) {
    gather(program, in, out, {});
    return;
  }
  const Tiles tiles = in.tiles();
  program.pass<WriteBytes>(tiles.count(), [=](const Addresses& at) {
    return WriteBytes::Job{in.source(at), out.sink(at), tiles};
  });
}

Image lower_step(const Copy& copy, Stage& stage) {
  const PlannedStep& step = stage.step;
  const auto down = CopyAxis::down(copy, step.input_size);
  const auto across = CopyAxis::across(copy, step.input_size);
  const Rect covered{down.covered(step.output_window.y), across.covered(step.output_window.x)};
  if (covered.within(step.input_size)) return stage.in.flipped(copy.flip_y, copy.flip_x);

  Lists lists = send_sources(
      stage, [&](int y) { return down.source(y); }, [&](int x) { return across.source(x); });
  if (copy.border == Border::kConstant) {
    lists.fill = send_fill(stage.program, copy.fill, stage.in.type);
  }
  return gather(stage.program, stage.in, stage.take_target(), lists);
}

Image lower_step(const Transpose& /*transpose*/, Stage& stage) { return stage.in.transposed(); }

Image lower_step(const PickChannels& pick, Stage& stage) {
  const Buffer channels = stage.program.input(pick.sources);
  return gather(stage.program, stage.in, stage.take_target(), {.channels = channels});
}

Image lower_nearest(const Resample& resample, Stage& stage) {
  const auto down = ResampleAxis::down(resample, stage.step.input_size);
  const auto across = ResampleAxis::across(resample, stage.step.input_size);
  const Lists lists = send_sources(
      stage, [&](int y) { return down.taps(y).begin; },
      [&](int x) { return across.taps(x).begin; });
  return gather(stage.program, stage.in, stage.take_target(), lists);
}

Image lower_step(const Warp& warp, Stage& stage) {
  const Image in = stage.in;
  const Target out = stage.take_target();
  const Tiles tiles = out.image.tiles();
  const auto down = WarpAxis::down(warp, in.type.size);
  const auto across = WarpAxis::across(warp, in.type.size);
  const Point corner = stage.corner();
  const Filter filter = warp.filter;
  const Border border = warp.border;
  const Buffer fill = send_fill(stage.program, warp.fill, in.type);
  with_kernel<WarpBytes, WarpNumbers>(in, [&]<typename Kernel>(Kernel) {
    stage.program.pass<Kernel>(tiles.count(), [=](const Addresses& at) -> typename Kernel::Job {
      return {in.source(at), out.sink(at), tiles, down, across, corner, filter, border, at(fill)};
    });
  });
  return out.image;
}

}  // namespace feedline::cuda::image
