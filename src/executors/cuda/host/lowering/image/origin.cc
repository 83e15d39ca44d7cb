#include "executors/cuda/host/host_buffers.h"
#include "executors/cuda/host/lowering/image/stage.h"
#include "executors/cuda/host/lowering/jpeg.h"

namespace feedline::cuda::image {
namespace {

/// Adds `window` of the pixels as an input, in their own layout.
Image upload(GpuProgram& program, const Array& pixels, ImageType type, Layout layout, Rect window) {
  const bool planar = layout == Layout::kCHW;
  const size_t planes = planar ? type.channels : 1;
  const size_t pixel_bytes = dtype_size(type.dtype) * (planar ? 1 : type.channels);
  const size_t row_step = type.size.width * pixel_bytes;
  const size_t plane_step = type.size.height * row_step;
  const size_t first = window.y.begin * row_step + window.x.begin * pixel_bytes;
  size_t runs = window.y.length();
  size_t run_bytes = window.x.length() * pixel_bytes;
  if (run_bytes == row_step) run_bytes *= std::exchange(runs, 1);

  const Buffer start =
      program.input(planes * runs * run_bytes, [=, memory = pixels.memory()](uint8_t* out) {
        const uint8_t* in = static_cast<const uint8_t*>(memory.get()) + first;
        for (size_t plane = 0; plane < planes; ++plane) {
          for (size_t run = 0; run < runs; ++run, out += run_bytes) {
            std::memcpy(out, in + plane * plane_step + run * row_step, run_bytes);
          }
        }
      });
  type.size = window.size();
  return Image::dense(start, type, layout);
}

}  // namespace

Image read_origin(const Chain& chain, Rect window, Backend& cpu, IndexStore* indexes,
                  Lowered& lowered) {
  GpuProgram& program = lowered.program;
  const ImageType& whole = chain.origin_type();
  if (!chain.header()) return upload(program, chain.origin(), whole, chain.origin_layout(), window);

  const ImageType type{window.size(), whole.channels, whole.dtype};
  if (type.dtype == DType::kUint8) {
    if (const auto planes = decode_jpeg(chain, window, indexes, program)) {
      const Steps steps{static_cast<int>(planes->plane_step), static_cast<int>(planes->row_step),
                        1};
      return {planes->start, steps, type};
    }
  }
  lowered.fell_back = true;
  const Array pixels = compute_planes(chain.without_steps(), window, cpu);
  return upload(program, pixels, type, Layout::kCHW, Rect::of(type.size));
}

}  // namespace feedline::cuda::image
