#include "executors/cuda/kernels/image/color.h"

#include "core/element.h"
#include "executors/cuda/host/lowering/image/stage.h"
#include "executors/cuda/kernels/image/levels.h"

namespace feedline::cuda::image {
namespace {

using Kind = Recoloring::Kind;

/// To send them costs less than a launch that clears them.
Buffer send_zeros(Recipe& recipe, size_t bytes) {
  return recipe.input(bytes, [bytes](uint8_t* out) { std::memset(out, 0, bytes); });
}

Image recolor(Stage& stage, Recoloring change, std::optional<Buffer> data = std::nullopt) {
  const Image in = stage.in;
  const Target out = stage.take_target();
  const Tiles tiles = out.image.tiles();
  const Point corner = stage.corner();
  const double white = white_level(in.type.dtype);
  with_kernel<RecolorBytes, RecolorNumbers>(in, [&]<typename Kernel>(Kernel) {
    stage.recipe.pass<Kernel>(tiles.count(), [=](const Addresses& at) -> typename Kernel::Job {
      return {in.source(at),    out.sink(at), tiles, corner,
              in.type.channels, change,       white, address_or_null(at, data)};
    });
  });
  return out.image;
}

Buffer sum_gray(Recipe& recipe, const Image& in) {
  const Buffer sum = send_zeros(recipe, sizeof(WideSum));
  const Tiles tiles(in.type.size, 1);
  with_kernel<SumGrayBytes, SumGrayNumbers>(in, [&]<typename Kernel>(Kernel) {
    recipe.pass<Kernel>(tiles.count(), [=](const Addresses& at) -> typename Kernel::Job {
      return {in.source(at), tiles, in.type.channels, at(sum)};
    });
  });
  return sum;
}

}  // namespace

Image lower_step(const Lookup& lookup, Stage& stage) {
  return recolor(stage, {Kind::kLookup}, stage.recipe.input(lookup.table));
}

Image lower_step(Levels levels, Stage& stage) {
  Recipe& recipe = stage.recipe;
  const Image in = stage.in;
  const size_t entries = size_t{kByteValues} * in.type.channels;
  const Buffer histograms = send_zeros(recipe, entries * sizeof(uint32_t));
  const Buffer tables = recipe.scratch(entries);
  recipe.pass<CountBytes>(in.tiles().count(), [=](const Addresses& at) {
    return CountBytes::Job{in.source(at), in.tiles(), at(histograms)};
  });
  recipe.pass<MakeLevels>(in.type.channels, [=](const Addresses& at) {
    return MakeLevels::Job{at(histograms), at(tables), levels};
  });
  return recolor(stage, {.kind = Kind::kLookup, .table_step = kByteValues}, tables);
}

Image lower_step(const Blend& blend, Stage& stage) {
  const Recoloring change{Kind::kBlend, blend.base, blend.factor};
  if (blend.base != Blend::Base::kMeanGray) return recolor(stage, change);
  return recolor(stage, change, sum_gray(stage.recipe, stage.in));
}

Image lower_step(const Hue& hue, Stage& stage) {
  return recolor(stage, {.kind = Kind::kHue, .amount = hue.turn});
}

Image lower_step(const Gray& /*gray*/, Stage& stage) { return recolor(stage, {Kind::kGray}); }

}  // namespace feedline::cuda::image
