#include "backends/cpu/image/window_buffer.h"

#include <algorithm>

namespace feedline::cpu {

WindowBuffer::WindowBuffer(const StageSetup& setup, Rect extent, Border border)
    : step_(setup.step),
      extent_(extent),
      border_(border),
      all_(Strip::allocate(setup.arena, extent.size(), setup.channels)) {}

bool WindowBuffer::add(const Strip& strip) {
  const Rect window = step_.input_window;
  kernels_.copy(strip, from(window.y.begin + received_, window.x.begin, strip.rows),
                step_.input_channels, window.x.length());
  received_ += strip.rows;
  if (received_ < window.y.length()) return false;
  if (extent_ != window) fill_border();
  return true;
}

void WindowBuffer::fill_border() const {
  const Rect window = step_.input_window;
  const int channels = step_.input_channels;
  const auto outside = [](Span all, Span inside) {
    return std::array{Span{all.begin, inside.begin}, Span{inside.end, all.end}};
  };
  for (const Span side : outside(extent_.x, window.x)) {
    for (int x = side.begin; x < side.end; ++x) {
      const int source = border_source(x, step_.input_size.width, border_) - x;
      const Strip column = from(window.y.begin, x, window.y.length());
      for (int c = 0; c < channels; ++c) {
        uint8_t* value = column.row(c, 0);
        for (int y = 0; y < column.rows; ++y, value += column.row_stride) *value = value[source];
      }
    }
  }
  for (const Span side : outside(extent_.y, window.y)) {
    for (int y = side.begin; y < side.end; ++y) {
      const int source = border_source(y, step_.input_size.height, border_);
      kernels_.copy(from(source, extent_.x.begin, 1), from(y, extent_.x.begin, 1), channels,
                    extent_.x.length());
    }
  }
}

WholeWindowStage::WholeWindowStage(const StageSetup& setup, Rect extent, Border border)
    : input_(setup, extent, border),
      channels_(setup.channels),
      window_(setup.step.output_window),
      out_(Strip::allocate(setup.arena, {kStripRows, width()}, channels_)),
      next_(setup.next) {}

void WholeWindowStage::push(const Strip& strip) {
  if (!input_.add(strip)) return;
  analyze_input();
  for (int y = window_.y.begin; y < window_.y.end; y += kStripRows) {
    const Strip out = out_.slice(0, std::min(kStripRows, window_.y.end - y));
    make_strip(y, window_.x.begin, out);
    next_.push(out);
  }
}

}  // namespace feedline::cpu
