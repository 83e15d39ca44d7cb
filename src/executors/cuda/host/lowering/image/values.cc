#include "executors/cuda/kernels/image/values.h"

#include "core/element.h"
#include "executors/cuda/host/lowering/image/stage.h"

namespace feedline::cuda::image {
namespace {

Image map_numbers(Stage& stage, MapNumbers::Kind kind, std::vector<float> numbers) {
  const Image in = stage.in;
  const Target out = stage.take_target();
  const Buffer sent = stage.program.input(std::move(numbers));
  stage.program.pass<MapNumbers>(in.tiles().count(), [=](const Addresses& at) {
    return MapNumbers::Job{in.source(at), out.sink(at), in.tiles(), kind, at(sent)};
  });
  return out.image;
}

}  // namespace

void erase_in_place(GpuProgram& program, const Erase& erase, const Image& image, Rect window) {
  const Rect part = erase.region.overlap(window);
  if (part.y.length() <= 0 || part.x.length() <= 0) return;
  const Target out{image.window(
      Rect::at(part.y.begin - window.y.begin, part.x.begin - window.x.begin, part.size()))};
  const Tiles tiles = out.image.tiles();
  std::optional<Buffer> fill;
  if (!erase.noise) fill = send_fill(program, erase.fill, image.type);
  const uint64_t key = erase.noise.value_or(0);
  const auto [height, width] = erase.region.size();
  const Steps noise{height * width, width, 1};
  const int first =
      noise.index(0, part.y.begin - erase.region.y.begin, part.x.begin - erase.region.x.begin);
  program.pass<EraseValues>(tiles.count(), [=](const Addresses& at) {
    return EraseValues::Job{out.sink(at), tiles, address_or_null(at, fill), key, noise, first};
  });
}

Image lower_step(const Erase& erase, Stage& stage) {
  Image image = stage.in;
  if (image.steps.plane == 0 && image.type.channels > 1) {
    image = Image::scratch(stage.program, image.type);
    write_image(stage.program, stage.in, {image});
  }
  erase_in_place(stage.program, erase, image, stage.step.output_window);
  return image;
}

Image lower_step(const Convert& convert, Stage& stage) {
  if (!convert.keep_white) return map_numbers(stage, MapNumbers::Kind::kCast, {});
  return map_numbers(stage, MapNumbers::Kind::kScale,
                     {static_cast<float>(white_level(stage.in.type.dtype)),
                      static_cast<float>(white_level(convert.dtype))});
}

Image lower_step(const Normalize& normalize, Stage& stage) {
  std::vector<float> numbers;
  for (int c = 0; c < stage.in.type.channels; ++c) {
    numbers.insert(numbers.end(), {normalize.mean[c], normalize.deviation[c]});
  }
  return map_numbers(stage, MapNumbers::Kind::kNormalize, std::move(numbers));
}

}  // namespace feedline::cuda::image
