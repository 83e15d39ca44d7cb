#include "backends/cpu/jpeg/sample_planes.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace feedline::cpu {
namespace {

// Lanes go idle at the end of each band, so a band is as large as the L2 cache allows.
constexpr int kBandBytes = 192 << 10;

Span mcus_for(Span pixels, int extent, int mcu_side, bool interpolated) {
  const int reach = interpolated ? 1 : 0;
  return {std::max(pixels.begin - reach, 0) / mcu_side,
          divide_up(std::min(pixels.end + reach, extent), mcu_side)};
}

}  // namespace

SamplePlanes::SamplePlanes(const FlJpegHeader& header, int reduction, Rect window, Arena& arena,
                           Stage& first)
    : count_(static_cast<int>(header.component_count)),
      window_(window),
      out_(window.size(), count_, arena, first) {
  int64_t mcu_bytes = 0;
  for (int c = 0; c < count_; ++c) {
    parts_[c].plane = fl_jpeg_plane(&header, c, reduction);
    parts_[c].mcu = {header.components[c].blocks_down * block_side(c),
                     header.components[c].blocks_across * block_side(c)};
    mcu_bytes += parts_[c].mcu.area();
  }
  const Part& luma = parts_[0];
  const FlJpegPlane& chroma = parts_[count_ - 1].plane;
  needs_next_row_ = chroma.smooth && chroma.stretch_y == 2;
  mcus_ = {
      mcus_for(window.y, luma.plane.height, luma.mcu.height, needs_next_row_),
      mcus_for(window.x, luma.plane.width, luma.mcu.width, chroma.smooth && chroma.stretch_x == 2)};

  const Span columns{mcus_.x.begin / 2 * 2, round_up(mcus_.x.end, 2)};
  const auto fitting = std::bit_floor<uint64_t>(kBandBytes / (mcu_bytes * columns.length()));
  const auto ring_height = static_cast<int>(
      std::clamp<uint64_t>(fitting, 2, std::bit_ceil<uint64_t>(mcus_.y.length() + 1)));
  // The last row of a band waits for the first of the next.
  band_height_ = ring_height - (needs_next_row_ ? 1 : 0);
  for (Part& part : std::span(parts_).first(count_)) {
    part.first_column = columns.begin * part.mcu.width;
    // The ring has room on the left for the sample that lies outside the image.
    part.ring = Strip::allocate(
        arena, {ring_height * part.mcu.height, kRowSlack + columns.length() * part.mcu.width}, 1);
    part.ring.data += kRowSlack;
    part.stretched = Strip::allocate(arena, {1, window.x.length() + 1}, 1).data;
  }
}

uint8_t* SamplePlanes::corner(int component, int mcu_row, int mcu_column) const {
  const Part& part = parts_[component];
  return part.row(mcu_row * part.mcu.height) + (mcu_column * part.mcu.width - part.first_column);
}

void SamplePlanes::emit(int mcu_row) {
  const int ready = mcu_row == mcus_.y.end
                        ? window_.y.end
                        : mcu_row * parts_[0].mcu.height - (needs_next_row_ ? 1 : 0);
  const int width = window_.x.length();
  for (int y = window_.y.begin + out_.y(); y < std::min(ready, window_.y.end); ++y) {
    const uint8_t* luma = full_width_row(parts_[0], y);
    if (count_ == 1) {
      std::memcpy(out_.row(0), luma, width);
    } else {
      kernels_.to_rgb(luma, full_width_row(parts_[1], y), full_width_row(parts_[2], y), out_.row(0),
                      out_.plane_stride(), width);
    }
    out_.finish_row();
  }
}

// Returns the component's upsampled values for the window's pixels in row `y`.
const uint8_t* SamplePlanes::full_width_row(const Part& part, int y) const {
  const FlJpegPlane& plane = part.plane;
  const Span x = window_.x;
  uint8_t* near = part.row(plane.stretch_y == 2 ? y / 2 : y);
  const int first = (plane.stretch_x == 2 ? x.begin / 2 : x.begin) - part.first_column;
  if (plane.stretch_x == 1 && (plane.stretch_y == 1 || !plane.smooth)) return near + first;
  if (!plane.smooth) {
    for (int at = x.begin; at < x.end; ++at) {
      part.stretched[at - x.begin] = near[at / 2 - part.first_column];
    }
    return part.stretched;
  }

  uint8_t* far = part.row(fl_jpeg_far_sample(y, plane.stretch_y, plane.height, true));
  const auto rounding = [&](int at) { return fl_jpeg_upsample_rounding(&plane, at, y); };
  if (plane.stretch_x == 1) {
    kernels_.stretch_down(near + first, far + first, rounding(0), part.stretched, x.length());
    return part.stretched;
  }
  const int last = static_cast<int>(plane.width) - 1 - part.first_column;
  for (uint8_t* row : {near, far}) {
    if (x.begin == 0) row[-1] = row[0];
    if (x.end == 2 * static_cast<int>(plane.width)) row[last + 1] = row[last];
  }
  kernels_.stretch_across(near + first, far + first, rounding(0), rounding(1), part.stretched,
                          x.length() + x.begin % 2);
  return part.stretched + x.begin % 2;
}

}  // namespace feedline::cpu
