#include "executors/cuda/kernels/image/filters.h"

#include "core/element.h"
#include "executors/cuda/host/lowering/image/stage.h"

namespace feedline::cuda::image {
namespace {

/// Returns a scratch image for the values between the vertical and the horizontal pass.
Image halfway(Stage& stage, DType dtype) {
  const ImageType& in = stage.in.type;
  return Image::scratch(stage.program,
                        {{stage.step.output_window.y.length(), in.size.width}, in.channels, dtype});
}

template <typename Kernel>
void blur_along(GpuProgram& program, const Image& in, const Target& out, Point corner,
                const std::vector<int16_t>& weights, bool down) {
  const Tiles tiles = out.image.tiles();
  const Buffer sent = program.input(weights);
  const auto radius = static_cast<int>(weights.size());
  program.pass<Kernel>(tiles.count(), [=](const Addresses& at) -> typename Kernel::Job {
    return {in.source(at), out.sink(at), tiles, corner, at(sent), radius, down};
  });
}

void morph(GpuProgram& program, const Image& in, const Target& out, Point corner,
           Morphology shape) {
  const Tiles tiles = out.image.tiles();
  with_kernel<MorphBytes, MorphNumbers>(in, [&]<typename Kernel>(Kernel) {
    program.pass<Kernel>(tiles.count(), [=](const Addresses& at) -> typename Kernel::Job {
      return {in.source(at), out.sink(at), tiles, corner, shape};
    });
  });
}

}  // namespace

Image lower_step(const Blur& blur, Stage& stage) {
  const Image fine = halfway(stage, stage.in.has_bytes() ? DType::kInt16 : DType::kFloat64);
  const Target out = stage.take_target();
  const Point corner = stage.corner();
  with_kernel<BlurBytes, BlurNumbers>(stage.in, [&]<typename Kernel>(Kernel) {
    blur_along<Kernel>(stage.program, stage.in, {fine}, {corner.y, 0}, blur.down, true);
    blur_along<Kernel>(stage.program, fine, out, {0, corner.x}, blur.across, false);
  });
  return out.image;
}

Image lower_step(const Morphology& morphology, Stage& stage) {
  const Target out = stage.take_target();
  const Point corner = stage.corner();
  const auto [height, width] = morphology.box;
  // For floats, the order of the comparisons decides between +0 and -0, and what NaNs do.
  const bool separable = !is_float(stage.in.type.dtype);
  if (!separable || morphology.box.area() <= int64_t{2} * (height + width)) {
    morph(stage.program, stage.in, out, corner, morphology);
    return out.image;
  }
  const Image columns = halfway(stage, stage.in.type.dtype);
  morph(stage.program, stage.in, {columns}, {corner.y, 0}, {{height, 1}, morphology.largest});
  morph(stage.program, columns, out, {0, corner.x}, {{1, width}, morphology.largest});
  return out.image;
}

}  // namespace feedline::cuda::image
