#include "backends/cpu/image/write_stage.h"

#include <algorithm>
#include <cstring>

#include "backends/reference/reference.h"

namespace feedline::cpu {
namespace {

// A batch of images of this size is far larger than any cache, so they are written with
// non-temporal stores.
constexpr size_t kBypassCacheFrom = size_t{128} << 10;

template <typename T>
bool both_equal(const Primitive& a, const Primitive& b) {
  return std::holds_alternative<T>(a) && std::holds_alternative<T>(b) &&
         std::get<T>(a) == std::get<T>(b);
}

class WriteStage final : public Stage {
 public:
  WriteStage(const Plan& plan, const ValueTable* table, Layout layout, const Array& out,
             Arena& arena)
      : plan_(plan),
        table_(table),
        planar_(layout == Layout::kCHW || plan.output.channels == 1),
        bypass_cache_(out.byte_size() >= kBypassCacheFrom),
        out_(out.data<uint8_t>()),
        flipped_(Strip::allocate(arena, {plan.flip_x ? kStripRows : 0, width_}, channels_)) {}

  void push(const Strip& strip) override {
    for (int y = 0; y < strip.rows; y += kStripRows) {
      Strip rows = strip.slice(y, std::min(kStripRows, strip.rows - y));
      if (plan_.flip_x) {
        kernels_.reverse(rows, flipped_, channels_, width_);
        rows = flipped_.slice(0, rows.rows);
      }
      write(rows, plan_.flip_y ? height_ - 1 - received_ : received_, plan_.flip_y ? -1 : 1);
      received_ += rows.rows;
    }
    if (received_ == height_ && bypass_cache_) kernels_.flush();
  }

 private:
  void write(const Strip& rows, int64_t first, int64_t step) const {
    if (table_ != nullptr && planar_) {
      if (const auto& scalings = table_->scalings()) {
        for (int c = 0; c < channels_; ++c) {
          float* out = reinterpret_cast<float*>(out_) + (int64_t{c} * height_ + first) * width_;
          kernels_.scale(rows.plane(c), (*scalings)[c], out, step * width_, width_, bypass_cache_);
        }
        return;
      }
    }
    for (int y = 0; y < rows.rows; ++y) write_row(rows.slice(y, 1), first + y * step);
  }

  void write_row(const Strip& row, int64_t y) const {
    if (table_ == nullptr && !planar_) {
      kernels_.merge(row.data, row.plane_stride, channels_, out_ + y * width_ * channels_, width_);
      return;
    }
    for (int64_t c = 0; c < channels_; ++c) {
      const uint8_t* in = row.data + c * row.plane_stride;
      const int64_t at = planar_ ? (c * height_ + y) * width_ : y * width_ * channels_ + c;
      if (table_ == nullptr) {
        std::memcpy(out_ + at, in, width_);
      } else if (value_bytes_ == 8) {
        look_up<uint64_t>(in, c, at);
      } else if (value_bytes_ == 4) {
        look_up<uint32_t>(in, c, at);
      } else if (value_bytes_ == 2) {
        look_up<uint16_t>(in, c, at);
      } else {
        look_up<uint8_t>(in, c, at);
      }
    }
  }

  // Scalar on purpose: gather instructions are no faster on most processors.
  template <typename T>
  void look_up(const uint8_t* in, int64_t channel, int64_t at) const {
    const T* values = table_->values().data<T>() + channel * 256;
    const int64_t step = planar_ ? 1 : channels_;
    T* out = reinterpret_cast<T*>(out_) + at;
#pragma GCC unroll 8
    for (const uint8_t byte : std::span(in, width_)) {
      *out = values[byte];
      out += step;
    }
  }

  RowKernels kernels_ = row_kernels();
  const Plan& plan_;
  int height_ = plan_.output.size.height;
  int width_ = plan_.output.size.width;
  int channels_ = plan_.output.channels;
  size_t value_bytes_ = dtype_size(plan_.output.dtype);
  const ValueTable* table_;
  bool planar_;
  bool bypass_cache_;
  uint8_t* out_;
  Strip flipped_;
  int received_ = 0;
};

}  // namespace

ValueTable::ValueTable(const Plan& plan) {
  const int channels = plan.output.channels;
  const Array ramp = make_image({256, 1}, channels);
  for (int i = 0; i < 256 * channels; ++i) ramp.data<uint8_t>()[i] = i / channels;
  std::vector<Step> steps;
  for (const Primitive* primitive : plan.pointwise) {
    primitives_.push_back(*primitive);
    steps.push_back({*primitive, {}});
  }
  values_ = Array(plan.output.dtype, {channels, 256});
  reference::run_steps(ramp, steps, Layout::kCHW, values_);

  const auto* normalize = std::get_if<Normalize>(&primitives_.back());
  if (!both_equal<Convert>(primitives_.front(), Convert{DType::kFloat32}) ||
      primitives_.size() != (normalize != nullptr ? 2 : 1)) {
    return;
  }
  auto& scalings = scalings_.emplace();
  for (int c = 0; normalize != nullptr && c < channels; ++c) {
    scalings[c] = {normalize->mean[c], normalize->deviation[c]};
  }
}

bool ValueTable::serves(const Plan& plan) const {
  return values_.shape()[0] == plan.output.channels &&
         std::ranges::equal(primitives_, plan.pointwise,
                            [](const Primitive& a, const Primitive* b) {
                              return both_equal<Convert>(a, *b) || both_equal<Normalize>(a, *b);
                            });
}

std::unique_ptr<Stage> make_write_stage(const Plan& plan, const ValueTable* table, Layout layout,
                                        const Array& out, Arena& arena) {
  return std::make_unique<WriteStage>(plan, table, layout, out, arena);
}

}  // namespace feedline::cpu
