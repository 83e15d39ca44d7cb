// The stages that change the values of pixels without moving them.

#include <algorithm>
#include <cstring>

#include "backends/cpu/image/color_kernels.h"
#include "backends/cpu/image/window_buffer.h"
#include "plan/arithmetic.h"

namespace feedline::cpu {
namespace {

/// Calls `change(in, out, width)` for each strip as it arrives.
template <typename Change>
class PixelStage final : public Stage {
 public:
  PixelStage(const StageSetup& setup, Change change)
      : width_(setup.step.output_window.x.length()),
        out_(Strip::allocate(setup.arena, {kStripRows, width_}, setup.channels)),
        change_(std::move(change)),
        next_(setup.next) {}

  void push(const Strip& strip) override {
    for (int y = 0; y < strip.rows; y += kStripRows) {
      const int rows = std::min(kStripRows, strip.rows - y);
      change_(strip.slice(y, rows), out_.slice(0, rows), width_);
      next_.push(out_.slice(0, rows));
    }
  }

 private:
  int width_;
  Strip out_;
  Change change_;
  Stage& next_;
};

template <typename Change>
std::unique_ptr<Stage> make_pixel_stage(const StageSetup& setup, Change change) {
  return std::make_unique<PixelStage<Change>>(setup, std::move(change));
}

/// Returns a strip of zeros with strides of 0, so that one row serves as every row of every plane.
Strip constant_strip(const StageSetup& setup) {
  const auto row = setup.arena.array<uint8_t>(setup.step.output_window.x.length() + kRowSlack);
  std::ranges::fill(row, 0);
  return {row.data(), 0, 0, kStripRows};
}

class ContrastStage final : public WholeWindowStage {
 public:
  ContrastStage(const Blend& blend, const StageSetup& setup)
      : WholeWindowStage(setup),
        factor_(blend.factor),
        image_(setup.step.input_size),
        gray_(Strip::allocate(setup.arena, {kStripRows, image_.width}, 1)),
        mean_(constant_strip(setup)) {}

 private:
  void analyze_input() override {
    int64_t sum = 0;
    for (int y = 0; y < image_.height; y += kStripRows) {
      Strip rows = input().from(y, 0, std::min(kStripRows, image_.height - y));
      if (channels() == 3) {
        kernels_.luma(rows, gray_, image_.width);
        rows = gray_.slice(0, rows.rows);
      }
      sum += kernels_.summarize(rows, 0, image_.width).sum;
    }
    std::memset(mean_.data, rounded_mean(sum, image_.area()), width());
  }

  void make_strip(int y, int x, const Strip& out) override {
    kernels_.blend(input().from(y, x, out.rows), mean_, out, channels(), width(), factor_);
  }

  ColorKernels kernels_ = color_kernels();
  int32_t factor_;
  Size image_;
  Strip gray_;
  Strip mean_;
};

// It counts into four tables, because neighbouring pixels are often equal, and increments of one
// counter would wait for each other.
Histogram count_values(const Strip& in, int channel, int width) {
  std::array<std::array<uint32_t, 256>, 4> counts{};
  for (int y = 0; y < in.rows; ++y) {
    const uint8_t* row = in.row(channel, y);
    int x = 0;
    for (; x + 4 <= width; x += 4) {
      for (int i = 0; i < 4; ++i) ++counts[i][row[x + i]];
    }
    for (; x < width; ++x) ++counts[0][row[x]];
  }
  Histogram histogram{};
  for (const auto& part : counts) {
    for (size_t value = 0; value < histogram.size(); ++value) histogram[value] += part[value];
  }
  return histogram;
}

class LevelsStage final : public WholeWindowStage {
 public:
  LevelsStage(Levels levels, const StageSetup& setup)
      : WholeWindowStage(setup), levels_(levels), image_width_(setup.step.input_size.width) {}

 private:
  void analyze_input() override {
    for (int c = 0; c < channels(); ++c) {
      if (levels_ == Levels::kEqualize) {
        tables_[c] = equalizing_table(count_values(input().all(), c, image_width_));
      } else {
        const PlaneSummary summary = kernels_.summarize(input().all(), c, image_width_);
        tables_[c] = stretching_table(summary.low, summary.high);
      }
    }
  }

  void make_strip(int y, int x, const Strip& out) override {
    const Strip in = input().from(y, x, out.rows);
    for (int c = 0; c < channels(); ++c) {
      kernels_.look_up(in.plane(c), out.plane(c), 1, width(), tables_[c].data());
    }
  }

  ColorKernels kernels_ = color_kernels();
  Levels levels_;
  int image_width_;
  std::array<ByteTable, kMaxFusedChannels> tables_{};
};

}  // namespace

std::unique_ptr<Stage> make_stage(const Lookup& lookup, const StageSetup& setup) {
  return make_pixel_stage(setup,
                          [&lookup, channels = setup.channels](Strip in, Strip out, int width) {
                            color_kernels().look_up(in, out, channels, width, lookup.table.data());
                          });
}

std::unique_ptr<Stage> make_stage(const Levels& levels, const StageSetup& setup) {
  return std::make_unique<LevelsStage>(levels, setup);
}

std::unique_ptr<Stage> make_stage(const Blend& blend, const StageSetup& setup) {
  if (blend.base == Blend::Base::kSmooth) return make_sharpening_stage(blend, setup);
  if (blend.base == Blend::Base::kMeanGray) return std::make_unique<ContrastStage>(blend, setup);
  const bool toward_gray = blend.base == Blend::Base::kGray;
  const Size strip{kStripRows, setup.step.output_window.x.length()};
  Strip base = toward_gray ? Strip::allocate(setup.arena, strip, 1) : constant_strip(setup);
  base.plane_stride = 0;
  return make_pixel_stage(setup, [=, channels = setup.channels](Strip in, Strip out, int width) {
    const ColorKernels kernels = color_kernels();
    if (toward_gray) kernels.luma(in, base, width);
    kernels.blend(in, base, out, channels, width, blend.factor);
  });
}

std::unique_ptr<Stage> make_stage(const Hue& hue, const StageSetup& setup) {
  return make_pixel_stage(setup, [hue](Strip in, Strip out, int width) {
    color_kernels().turn_hue(in, out, width, hue.turn);
  });
}

std::unique_ptr<Stage> make_stage(const Gray& gray, const StageSetup& setup) {
  StageSetup wide = setup;
  wide.channels = gray.channels;
  return make_pixel_stage(wide,
                          [gray, from_rgb = setup.channels == 3](Strip in, Strip out, int width) {
                            if (from_rgb) color_kernels().luma(in, out, width);
                            for (int c = from_rgb ? 1 : 0; c < gray.channels; ++c) {
                              row_kernels().copy(from_rgb ? out : in, out.plane(c), 1, width);
                            }
                          });
}

std::unique_ptr<Stage> make_stage(const PickChannels& pick, const StageSetup& setup) {
  StageSetup picked = setup;
  picked.channels = static_cast<int>(pick.sources.size());
  return make_pixel_stage(picked, [&pick](Strip in, Strip out, int width) {
    for (int c = 0; c < std::ssize(pick.sources); ++c)
      row_kernels().copy(in.plane(pick.sources[c]), out.plane(c), 1, width);
  });
}

std::unique_ptr<Stage> make_stage(const Erase& erase, const StageSetup& setup) {
  const Rect window = setup.step.output_window;
  const Span columns = erase.region.x.overlap(window.x);
  const int channels = setup.channels;
  const Pixel fill = pixel_of(erase.fill, channels);
  auto change = [=, rows = erase.region.y, y = window.y.begin](Strip in, Strip out,
                                                               int width) mutable {
    row_kernels().copy(in, out, channels, width);
    for (int row = 0; row < out.rows; ++row, ++y) {
      for (int c = 0; c < channels && rows.contains(y) && columns.length() > 0; ++c) {
        std::memset(out.row(c, row) + columns.begin - window.x.begin, fill[c], columns.length());
      }
    }
  };
  return make_pixel_stage(setup, std::move(change));
}

}  // namespace feedline::cpu
