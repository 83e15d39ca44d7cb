#include <algorithm>
#include <bit>

#include "backends/cpu/image/resample_kernels.h"
#include "backends/cpu/image/strip.h"
#include "plan/resample_axis.h"

namespace feedline::cpu {
namespace {

/// The taps and fixed-point weights of a span of outputs, relative to the input window.
struct AxisWeights {
  AxisWeights(const ResampleAxis& axis, Span output, Span input, Arena& arena)
      : taps(arena.array<Span>(output.length())) {
    for (int i = 0; i < output.length(); ++i) {
      const Span span = axis.taps(output.begin + i);
      taps[i] = {span.begin - input.begin, span.end - input.begin};
      stride = std::max(stride, round_up(span.length(), 2));
    }
    values = arena.array<int16_t>(taps.size() * stride);
    std::ranges::fill(values, 0);
    const auto exact = arena.array<double>(stride);
    for (int i = 0; i < output.length(); ++i) {
      const Span span{taps[i].begin + input.begin, taps[i].end + input.begin};
      axis.fixed_weights(output.begin + i, span, exact, of(i));
    }
  }

  int16_t* of(size_t output) const { return &values[output * stride]; }

  std::span<Span> taps;
  /// The most taps of any output, rounded up to even. Unused taps have a weight of 0.
  int stride = 2;
  std::span<int16_t> values;
};

// Returns whether the first taps of each group of `count` outputs lie at most `reach` apart.
bool groups_fit(std::span<const Span> taps, size_t count, int reach) {
  for (size_t i = 0; i < taps.size(); i += count) {
    if (taps[std::min(i + count, taps.size()) - 1].begin - taps[i].begin > reach) return false;
  }
  return true;
}

RowFilter lay_out_wide(const AxisWeights& axis, int outputs, int in_width, Arena& arena) {
  const int taps = round_up(axis.stride, RowFilter::kWideTaps);
  const auto starts = arena.array<int32_t>(outputs);
  const auto weights = arena.array<int16_t>(static_cast<size_t>(outputs) * taps);
  std::ranges::fill(starts, 0);
  std::ranges::fill(weights, 0);
  for (size_t x = 0; x < axis.taps.size(); ++x) {
    // Near the right edge the load starts early, or its padding could outrun the row's slack.
    const Span span = axis.taps[x];
    starts[x] = std::min(span.begin, std::max(in_width - taps, 0));
    int16_t* to = &weights[(x - x % 4) * taps + 8 * (x % 4)];
    for (int i = 0, k = span.begin - starts[x]; i < span.length(); ++i, ++k) {
      to[4 * (k - k % 8) + k % 8] = axis.of(x)[i];
    }
  }
  return {RowFilter::Shape::kWide, outputs, taps, starts.data(), nullptr, weights.data()};
}

RowFilter lay_out(const AxisWeights& axis, int in_width, bool has_wide_shuffle, Arena& arena) {
  const int outputs = round_up(static_cast<int>(axis.taps.size()), RowFilter::kGroup);
  if (!groups_fit(axis.taps, 4, 16 - 2) || axis.stride + 16 > kRowSlack) {
    return lay_out_wide(axis, outputs, in_width, arena);
  }
  const size_t sharing = has_wide_shuffle ? 16 : 8;
  const bool shared = groups_fit(axis.taps, sharing, has_wide_shuffle ? 64 - axis.stride : 16 - 2);
  const size_t first_of_load = ~((shared ? sharing : 4) - 1);
  const auto starts = arena.array<int32_t>(outputs / 4);
  const auto shuffles = arena.array<uint32_t>(outputs);
  const auto weights = arena.array<int16_t>(static_cast<size_t>(outputs) * axis.stride);
  const size_t last = axis.taps.size() - 1;  // The padding repeats the last output.
  for (size_t x = 0; x < shuffles.size(); ++x) {
    const int start = axis.taps[std::min(x & first_of_load, last)].begin;
    starts[x / 4] = start;
    // Two neighbouring bytes, each widened by a zero.
    shuffles[x] = 0x80018000U + (axis.taps[std::min(x, last)].begin - start) * 0x00010001U;
    const int16_t* from = axis.of(std::min(x, last));
    int16_t* to = &weights[(x - x % 16) * axis.stride + 2 * (x % 16)];
    for (int64_t k = 0; k < axis.stride; k += 2) std::copy_n(from + k, 2, to + 16 * k);
  }
  return {shared ? RowFilter::Shape::kShared : RowFilter::Shape::kQuads,
          outputs,
          axis.stride,
          starts.data(),
          reinterpret_cast<const uint8_t*>(shuffles.data()),
          weights.data()};
}

/// Resamples each row horizontally as it arrives, into a ring buffer that holds the input rows of
/// one output row.
class ResampleStage final : public Stage {
 public:
  ResampleStage(const Resample& resample, const StageSetup& setup)
      : channels_(setup.channels),
        width_(setup.step.output_window.x.length()),
        across_(lay_out({ResampleAxis::across(resample, setup.step.input_size),
                         setup.step.output_window.x, setup.step.input_window.x, setup.arena},
                        setup.step.input_window.x.length(), kernels_.has_wide_shuffle,
                        setup.arena)),
        down_(ResampleAxis::down(resample, setup.step.input_size), setup.step.output_window.y,
              setup.step.input_window.y, setup.arena),
        ring_(Strip::allocate(
            setup.arena, {static_cast<int>(std::bit_ceil(0U + down_.stride)), width_}, channels_)),
        rows_(setup.arena.array<const uint8_t*>(down_.stride)),
        out_(setup) {}

  void push(const Strip& strip) override {
    for (int y = 0; y < strip.rows && !out_.done(); ++y) {
      // Without antialiasing, no output reads some of the rows.
      if (received_ >= down_.taps[out_.y()].begin) {
        kernels_.across(across_, channels_, strip.row(0, y), strip.plane_stride,
                        ring_row(received_), ring_.plane_stride);
      }
      ++received_;
      while (!out_.done() && down_.taps[out_.y()].end <= received_) emit_row();
    }
  }

 private:
  uint8_t* ring_row(int y) const { return ring_.row(0, y & (ring_.rows - 1)); }

  void emit_row() {
    const Span taps = down_.taps[out_.y()];
    const int count = round_up(taps.length(), 2);
    for (int k = 0; k < count; ++k) rows_[k] = ring_row(std::min(taps.begin + k, taps.end - 1));
    for (int c = 0; c < channels_; ++c) {
      kernels_.down(rows_.data(), c * ring_.plane_stride, down_.of(out_.y()), count, out_.row(c),
                    width_);
    }
    out_.finish_row();
  }

  ResampleKernels kernels_ = resample_kernels();
  int channels_;
  int width_;
  RowFilter across_;
  AxisWeights down_;
  Strip ring_;
  std::span<const uint8_t*> rows_;
  StripBuilder out_;
  int received_ = 0;
};

}  // namespace

std::unique_ptr<Stage> make_stage(const Resample& resample, const StageSetup& setup) {
  return std::make_unique<ResampleStage>(resample, setup);
}

}  // namespace feedline::cpu
