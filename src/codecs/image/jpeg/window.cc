#include "codecs/image/jpeg/window.h"

namespace feedline::jpeg {
namespace {

/// Returns the MCUs along one axis that `pixels` need. Upsampled chroma reaches one sample further.
Span needed_mcus(Span pixels, int mcu_side, uint32_t stretch, uint32_t extent) {
  if (stretch == 2) pixels = pixels.widened(1, 1).overlap({0, static_cast<int>(extent)});
  return {pixels.begin / mcu_side, divide_up(pixels.end, mcu_side)};
}

}  // namespace

McuWindow mcu_window(const FlJpegHeader& header, Rect window) {
  const Size mcu{8 * header.components[0].blocks_down, 8 * header.components[0].blocks_across};
  FlJpegPlane chroma = fl_jpeg_plane(&header, header.component_count - 1, 1);
  const Rect mcus{needed_mcus(window.y, mcu.height, chroma.stretch_y, header.height),
                  needed_mcus(window.x, mcu.width, chroma.stretch_x, header.width)};
  const int top = mcus.y.begin * mcu.height;
  const int left = mcus.x.begin * mcu.width;
  chroma.height =
      std::min(chroma.height, mcus.y.end * mcu.height / chroma.stretch_y) - top / chroma.stretch_y;
  chroma.width =
      std::min(chroma.width, mcus.x.end * mcu.width / chroma.stretch_x) - left / chroma.stretch_x;
  return {mcus, Rect::at(window.y.begin - top, window.x.begin - left, window.size()), chroma};
}

}  // namespace feedline::jpeg
