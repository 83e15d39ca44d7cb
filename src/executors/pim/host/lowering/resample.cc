#include "executors/pim/host/lowering/resample.h"

#include <algorithm>
#include <cstring>

#include "plan/resample_axis.h"

namespace feedline::pim {
namespace {

/// One axis of a resampling step.
class Axis {
 public:
  Axis(ResampleAxis axis, bool antialias, int in_extent, int out_extent, Span in, Span out)
      : axis_(std::move(axis)),
        in_(in),
        out_(out),
        parameters_{.in_extent = in_extent,
                    .out_extent = out_extent,
                    .in = to_dpu(in),
                    .out = to_dpu(out),
                    .antialias = antialias},
        made_on_dpu_(axis_.is_plain_bilinear() &&
                     std::max(in_extent, out_extent) <= FL_BILINEAR_NARROW_EXTENT) {
    if (made_on_dpu_) {
      const FlTriangle triangle = fl_triangle(in_extent, out_extent, antialias, 0);
      most_taps_ = std::min<int64_t>(divide_up(triangle.radius, triangle.half_pixel), in.length());
      return;
    }
    for (int at = out.begin; at < out.end; ++at) {
      most_taps_ = std::max(most_taps_, axis_.taps(at).length());
    }
  }

  int most_taps() const { return most_taps_; }
  int taps_bytes() const { return round_up<int>(sizeof(FlTaps) + sizeof(int16_t) * most_taps_, 8); }

  /// Returns the most outputs whose inputs and taps are sure to fit a strip, as a multiple of 8.
  int strip_outputs() const {
    int outputs = std::min<int>(FL_STRIP_OUTPUTS, FL_STRIP_TAPS_BYTES / taps_bytes());
    if (in_.length() > FL_STRIP_INPUTS) {
      // The last output's taps start within a pixel of `steps` output steps after the first one's.
      const double steps = (FL_STRIP_INPUTS - most_taps_ - 2) / axis_.step();
      outputs = static_cast<int>(std::clamp<double>(steps + 1, 0, outputs));
    }
    return outputs >= out_.length() ? round_up(outputs, 8) : outputs / 8 * 8;
  }

  /// Returns the axis's parameters. If the DPU cannot compute the taps, they are appended to
  /// `tables`, which starts `tables_offset` bytes into the pass's parameters.
  FlResampleAxis lower(bool flip, size_t tables_offset, std::vector<uint8_t>& tables) const {
    FlResampleAxis parameters = parameters_;
    parameters.flip = flip;
    parameters.taps_bytes = taps_bytes();
    if (made_on_dpu_) return parameters;
    parameters.table = tables_offset + tables.size();
    std::vector<double> scratch(most_taps_);
    std::vector<int16_t> record(taps_bytes() / sizeof(int16_t));
    for (int at = out_.begin; at < out_.end; ++at) {
      const Span span = axis_.taps(at);
      const FlTaps taps{static_cast<uint16_t>(span.begin - in_.begin),
                        static_cast<uint16_t>(span.length())};
      std::memcpy(record.data(), &taps, sizeof taps);
      axis_.fixed_weights(at, span, scratch, &record[sizeof taps / sizeof(int16_t)]);
      append_bytes(tables, record.data(), taps_bytes());
    }
    return parameters;
  }

 private:
  ResampleAxis axis_;
  Span in_;
  Span out_;
  FlResampleAxis parameters_;
  bool made_on_dpu_;
  int most_taps_ = 1;
};

int64_t predict_cycles(const PlannedStep& step, int taps_across, int taps_down) {
  const Size out = step.output_window.size();
  const int64_t narrowed = int64_t{step.input_window.y.length()} * out.width;
  return step.input_channels *
         (narrowed * (5 + 5 * taps_across) + out.area() * (3 + 5 * taps_down));
}

bool lower_resample(const Resample& /*resample*/, const PlannedStep& step, Passes& passes) {
  return lower_resample_and_flips(step, false, false, passes);
}

const Lowering<Resample, lower_resample> kRegistration;

}  // namespace

std::optional<Resampling> plan_resampling(const PlannedStep& step, bool flip_y, bool flip_x,
                                          size_t struct_bytes) {
  const auto& resample = std::get<Resample>(*step.primitive);
  const Size size = step.input_size;
  const Rect in = step.input_window;
  const Rect out = step.output_window;
  if (std::max(in.y.length(), in.x.length()) > UINT16_MAX) return std::nullopt;
  const Axis down(ResampleAxis::down(resample, size), resample.antialias, size.height,
                  resample.size.height, in.y, out.y);
  const Axis across(ResampleAxis::across(resample, size), resample.antialias, size.width,
                    resample.size.width, in.x, out.x);
  if (down.most_taps() > FL_MAX_TAPS_DOWN || across.strip_outputs() == 0) return std::nullopt;

  Resampling result{
      .narrowed_bytes = image_bytes({in.y.length(), out.x.length()}, step.input_channels),
      .predicted_cycles = predict_cycles(step, across.most_taps(), down.most_taps())};
  result.parameters = {.down = down.lower(flip_y, struct_bytes, result.tables),
                       .across = across.lower(flip_x, struct_bytes, result.tables),
                       .strip_outputs = static_cast<uint16_t>(across.strip_outputs()),
                       .channels = static_cast<uint8_t>(step.input_channels),
                       .copies = 1};
  return result;
}

bool lower_resample_and_flips(const PlannedStep& step, bool flip_y, bool flip_x, Passes& passes) {
  const auto resampling = plan_resampling(step, flip_y, flip_x, sizeof(FlResample));
  if (!resampling) return false;
  passes.push_back({.program = "resample",
                    .parameters = to_parameters(resampling->parameters),
                    .scratch_bytes = resampling->narrowed_bytes,
                    .output_bytes = image_bytes(step.output_window.size(), step.input_channels),
                    .predicted_cycles = resampling->predicted_cycles});
  append_bytes(passes.back().parameters, resampling->tables.data(), resampling->tables.size());
  return true;
}

}  // namespace feedline::pim
