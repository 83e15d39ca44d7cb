#include "executors/cuda/kernels/image/color.h"

#include "core/element.h"
#include "executors/cuda/host/lowering/image/stage.h"
#include "executors/cuda/kernels/image/levels.h"

namespace feedline::cuda::image {
namespace {

using Kind = Recoloring::Kind;

/// Adds a buffer of zeros. Sending them costs less than a launch that clears it.
Buffer send_zeros(GpuProgram& program, size_t bytes) {
  return program.input(bytes, [bytes](uint8_t* out) { std::memset(out, 0, bytes); });
}

Image recolor(Stage& stage, Recoloring change, std::optional<Buffer> data = std::nullopt) {
  const Image in = stage.in;
  const Target out = stage.take_target();
  const Tiles tiles = out.image.tiles();
  const Point corner = stage.corner();
  const double white = white_level(in.type.dtype);
  with_kernel<RecolorBytes, RecolorNumbers>(in, [&]<typename Kernel>(Kernel) {
    stage.program.pass<Kernel>(tiles.count(), [=](const Addresses& at) -> typename Kernel::Job {
      return {in.source(at),    out.sink(at), tiles, corner,
              in.type.channels, change,       white, address_or_null(at, data)};
    });
  });
  return out.image;
}

Buffer sum_gray(GpuProgram& program, const Image& in) {
  const Buffer sum = send_zeros(program, sizeof(WideSum));
  const Tiles tiles(in.type.size, 1);
  with_kernel<SumGrayBytes, SumGrayNumbers>(in, [&]<typename Kernel>(Kernel) {
    program.pass<Kernel>(tiles.count(), [=](const Addresses& at) -> typename Kernel::Job {
      return {in.source(at), tiles, in.type.channels, at(sum)};
    });
  });
  return sum;
}

}  // namespace

Image lower_step(const Lookup& lookup, Stage& stage) {
  return recolor(stage, {Kind::kLookup}, stage.program.input(lookup.table));
}

Image lower_step(Levels levels, Stage& stage) {
  GpuProgram& program = stage.program;
  const Image in = stage.in;
  const size_t entries = size_t{kByteValues} * in.type.channels;
  const Buffer histograms = send_zeros(program, entries * sizeof(uint32_t));
  const Buffer tables = program.scratch(entries);
  program.pass<CountBytes>(in.tiles().count(), [=](const Addresses& at) {
    return CountBytes::Job{in.source(at), in.tiles(), at(histograms)};
  });
  program.pass<MakeLevels>(in.type.channels, [=](const Addresses& at) {
    return MakeLevels::Job{at(histograms), at(tables), levels};
  });
  return recolor(stage, {.kind = Kind::kLookup, .table_step = kByteValues}, tables);
}

Image lower_step(const Blend& blend, Stage& stage) {
  const Recoloring change{Kind::kBlend, blend.base, blend.factor};
  if (blend.base != Blend::Base::kMeanGray) return recolor(stage, change);
  return recolor(stage, change, sum_gray(stage.program, stage.in));
}

Image lower_step(const Hue& hue, Stage& stage) {
  return recolor(stage, {.kind = Kind::kHue, .amount = hue.turn});
}

Image lower_step(const Gray& /*gray*/, Stage& stage) { return recolor(stage, {Kind::kGray}); }

}  // namespace feedline::cuda::image
