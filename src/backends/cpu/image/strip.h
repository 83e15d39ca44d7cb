#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

#include "core/element.h"
#include "core/geometry.h"
#include "core/memory.h"
#include "plan/plan.h"

namespace feedline::cpu {

/// How many rows a stage makes before it pushes them to the next stage: few enough to stay in the
/// cache.
inline constexpr int kStripRows = 16;
/// Kernels work on whole vectors, so this many bytes past a row's end may be read and written.
inline constexpr int kRowSlack = 64;

/// A view of consecutive rows of a window, with a plane of bytes for each channel. Every row is
/// followed by kRowSlack spare bytes.
struct Strip {
  uint8_t* data = nullptr;
  int64_t row_stride = 0;
  int64_t plane_stride = 0;
  int rows = 0;

  static Strip allocate(Arena& arena, Size size, int channels) {
    // The stride is an odd number of cache lines, so that a column's rows do not all map to one
    // cache set.
    const int64_t row_stride = round_up(size.width + kRowSlack, 64) | 64;
    const int64_t plane_stride = row_stride * size.height;
    return {arena.array<uint8_t>(plane_stride * channels).data(), row_stride, plane_stride,
            size.height};
  }

  uint8_t* row(int channel, int y) const { return data + channel * plane_stride + y * row_stride; }
  Strip slice(int first, int count) const {
    return {row(0, first), row_stride, plane_stride, count};
  }
  /// Returns the same rows, starting at plane `first`.
  Strip plane(int first) const { return {row(first, 0), row_stride, plane_stride, rows}; }
  /// Returns the same rows, starting `columns` further right.
  Strip shifted(int columns) const { return {data + columns, row_stride, plane_stride, rows}; }
};

using Pixel = std::array<uint8_t, kMaxFusedChannels>;

inline Pixel pixel_of(const Fill& fill, int channels) {
  Pixel pixel{};
  for (int c = 0; c < channels && !fill.empty(); ++c) {
    store_element(pixel.data(), DType::kUint8, c, fill_of(fill, c));
  }
  return pixel;
}

/// One stage of a pass. It receives its input window as strips from top to bottom, and pushes its
/// own rows to the next stage as soon as it can.
class Stage {
 public:
  virtual ~Stage() = default;
  virtual void push(const Strip& strip) = 0;
};

/// The arguments that every stage's constructor takes.
struct StageSetup {
  const PlannedStep& step;
  int channels;  ///< The number of input channels.
  Arena& arena;
  Stage& next;
};

std::unique_ptr<Stage> make_stage(const Copy& copy, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Resample& resample, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Transpose& transpose, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Warp& warp, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Blur& blur, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Morphology& morphology, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Lookup& lookup, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Levels& levels, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Blend& blend, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Hue& hue, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Gray& gray, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const PickChannels& pick, const StageSetup& setup);
std::unique_ptr<Stage> make_stage(const Erase& erase, const StageSetup& setup);
/// Makes the stage for a Blend whose base is the smoothed image.
std::unique_ptr<Stage> make_sharpening_stage(const Blend& blend, const StageSetup& setup);

/// Collects a stage's output rows, and pushes them to the next stage whenever a strip is full.
class StripBuilder {
 public:
  StripBuilder(Size size, int channels, Arena& arena, Stage& next)
      : strip_(Strip::allocate(arena, {kStripRows, size.width}, channels)),
        height_(size.height),
        next_(next) {}
  explicit StripBuilder(const StageSetup& setup)
      : StripBuilder(setup.step.output_window.size(), setup.channels, setup.arena, setup.next) {}

  /// Returns the index of the row being written, counted from the top of the window.
  int y() const { return y_; }
  bool done() const { return y_ == height_; }
  uint8_t* row(int channel) const { return strip_.row(channel, y_ % kStripRows); }
  int64_t plane_stride() const { return strip_.plane_stride; }

  /// Returns up to `count` rows to write, starting at the current one: as many as the strip has
  /// room for.
  Strip room(int count) const {
    return strip_.slice(y_ % kStripRows,
                        std::min({count, kStripRows - y_ % kStripRows, height_ - y_}));
  }

  void finish_rows(int count) {
    const int rows = y_ % kStripRows + count;
    y_ += count;
    if (rows == kStripRows || done()) next_.push(strip_.slice(0, rows));
  }
  void finish_row() { finish_rows(1); }

 private:
  Strip strip_;
  int height_;
  int y_ = 0;
  Stage& next_;
};

}  // namespace feedline::cpu
