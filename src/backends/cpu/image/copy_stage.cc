#include <algorithm>
#include <cstring>

#include "backends/cpu/image/row_kernels.h"
#include "backends/cpu/image/window_buffer.h"

namespace feedline::cpu {
namespace {

/// Returns, for each coordinate of `output`, its source within the `input` window, or -1 for the
/// fill.
std::span<int> sources(const CopyAxis& axis, Span output, Span input, Arena& arena) {
  const auto result = arena.array<int>(output.length());
  for (int i = 0; i < output.length(); ++i) {
    const int source = axis.source(output.begin + i);
    result[i] = source < 0 ? -1 : source - input.begin;
  }
  return result;
}

class CopyStage final : public Stage {
 public:
  CopyStage(const Copy& copy, const StageSetup& setup)
      : channels_(setup.channels),
        flip_x_(copy.flip_x),
        fill_(pixel_of(copy.fill, channels_)),
        out_(setup) {
    const PlannedStep& step = setup.step;
    const auto down = CopyAxis::down(copy, step.input_size);
    const auto across = CopyAxis::across(copy, step.input_size);
    rows_ = sources(down, step.output_window.y, step.input_window.y, setup.arena);
    columns_ = sources(across, step.output_window.x, step.input_window.x, setup.arena);

    const Span covered = across.covered(step.output_window.x);
    const int before = std::clamp(-covered.begin, 0, covered.length());
    const int after = std::clamp(covered.end - across.extent, 0, covered.length());
    inside_ = {flip_x_ ? after : before, covered.length() - (flip_x_ ? before : after)};

    if (copy.flip_y ||
        (mirrors(copy.border) && !down.covered(step.output_window.y).within(down.extent))) {
      buffer_.emplace(setup);
    }
  }

  void push(const Strip& strip) override {
    if (!buffer_) {
      emit_from(strip);
    } else if (buffer_->add(strip)) {
      emit_from(buffer_->all());
    }
  }

 private:
  void emit_from(const Strip& strip) {
    const int end = received_ + strip.rows;
    while (!out_.done() && rows_[out_.y()] < end) {
      const int* sources = &rows_[out_.y()];
      Strip out = out_.room(kStripRows);
      // Rows that follow each other in the input too are copied in one go.
      int run = 1;
      while (sources[0] >= 0 && run < out.rows && sources[run] == sources[0] + run &&
             sources[run] < end)
        ++run;
      out.rows = run;
      if (sources[0] >= 0) {
        copy_rows(strip.slice(sources[0] - received_, run), out);
      } else {
        for (int c = 0; c < channels_; ++c) std::memset(out.row(c, 0), fill_[c], columns_.size());
      }
      out_.finish_rows(run);
    }
    received_ = end;
  }

  void copy_rows(const Strip& in, const Strip& out) const {
    if (inside_.length() > 0) {
      const int first = columns_[flip_x_ ? inside_.end - 1 : inside_.begin];
      (flip_x_ ? kernels_.reverse : kernels_.copy)(in.shifted(first), out.shifted(inside_.begin),
                                                   channels_, inside_.length());
    }
    for (const Span side :
         {Span{0, inside_.begin}, {inside_.end, static_cast<int>(columns_.size())}}) {
      for (int c = 0; c < channels_ && side.length() > 0; ++c) {
        for (int y = 0; y < out.rows; ++y) {
          const uint8_t* from = in.row(c, y);
          uint8_t* to = out.row(c, y);
          for (int x = side.begin; x < side.end; ++x)
            to[x] = columns_[x] < 0 ? fill_[c] : from[columns_[x]];
        }
      }
    }
  }

  RowKernels kernels_ = row_kernels();
  int channels_;
  bool flip_x_;
  Pixel fill_;
  std::span<int> rows_;
  std::span<int> columns_;
  Span inside_;  ///< The output columns that come from inside the image.
  std::optional<WindowBuffer> buffer_;
  StripBuilder out_;
  int received_ = 0;
};

class TransposeStage final : public Stage {
 public:
  explicit TransposeStage(const StageSetup& setup)
      : channels_(setup.channels), buffer_(setup), out_(setup) {}

  void push(const Strip& strip) override {
    if (!buffer_.add(strip)) return;
    const Strip in = buffer_.all();
    for (; !out_.done(); out_.finish_row()) {
      for (int c = 0; c < channels_; ++c) {
        const uint8_t* column = in.row(c, 0) + out_.y();
        uint8_t* row = out_.row(c);
        for (int x = 0; x < in.rows; ++x) row[x] = column[x * in.row_stride];
      }
    }
  }

 private:
  int channels_;
  WindowBuffer buffer_;
  StripBuilder out_;
};

}  // namespace

std::unique_ptr<Stage> make_stage(const Copy& copy, const StageSetup& setup) {
  return std::make_unique<CopyStage>(copy, setup);
}

std::unique_ptr<Stage> make_stage(const Transpose& /*transpose*/, const StageSetup& setup) {
  return std::make_unique<TransposeStage>(setup);
}

}  // namespace feedline::cpu
