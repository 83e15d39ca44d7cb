#include "plan/audio/chain.h"

#include <algorithm>

#include "codecs/audio/decoder.h"
#include "core/fail.h"

namespace feedline::audio {
namespace {

// A header that claims more frames than this is checked against the file before memory is allocated
// for them.
constexpr int64_t kTrustedFrames = 1 << 22;

}  // namespace

Chain::Chain(std::shared_ptr<Decoder> file, bool mono)
    : file_(std::move(file)),
      extents_{mono ? 1 : 2, 1, mono ? 1 : file_->header().channels, file_->header().frames} {
  if (extents_.length > kTrustedFrames) file_->check_end();
}

Chain::Chain(Array values) : values_(std::move(values)) {
  const Shape& shape = values_.shape();
  extents_.axes = static_cast<int>(shape.size());
  extents_.length = shape.back();
  if (extents_.axes > 1) extents_.rows = shape[extents_.axes - 2];
  if (extents_.axes > 2) extents_.planes = shape[0];
}

void Chain::append(Primitive primitive) {
  const Extents output = output_extents(primitive, extents_);
  if (output.length > kMaxFrames) {
    fail<DataError>("the clip would have {} frames, over the limit of {}", output.length,
                    kMaxFrames);
  }
  steps_.push_back({std::move(primitive), std::exchange(extents_, output)});
}

std::vector<Interval> Chain::windows() const {
  std::vector<Interval> windows(steps_.size() + 1, {0, extents_.length});
  for (size_t i = windows.size(); i-- > 0;) {
    const bool is_result = i == steps_.size();
    if (!is_result) windows[i] = needed(steps_[i].primitive, steps_[i].input, windows[i + 1]);
    const int64_t lines = (is_result ? extents_ : steps_[i].input).lines();
    if (windows[i].length() > kMaxValues / lines) {
      fail<DataError>("the clip would have {} x {} values, over the limit of {}; crop it first",
                      lines, windows[i].length(), kMaxValues);
    }
  }
  return windows;
}

Shape Chain::shape() const {
  windows();
  return extents_.shape();
}

void Chain::read_origin(Interval window, float* out, int64_t line_stride) const {
  const Extents& extents = origin_extents();
  if (file_)
    return file_->decode(window.begin, window.length(), extents.axes == 1, out, line_stride);
  for (int64_t line = 0; line < extents.lines(); ++line) {
    std::copy_n(values_.data<float>() + line * extents.length + window.begin, window.length(),
                out + line * line_stride);
  }
}

std::string Chain::describe() const {
  std::string text = "read what is needed";
  for (const Step& step : steps_) text += fmt::format(", {}", primitive_name(step.primitive));
  return text;
}

}  // namespace feedline::audio
