#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plan/audio/primitives.h"

namespace feedline::audio {

class Decoder;

/// The most values that a step's input or output may have: 1 GiB of float32.
inline constexpr int64_t kMaxValues = 1 << 28;

struct Step {
  Primitive primitive;
  Extents input;
};

/// How to make one waveform or spectrogram. Nothing is computed until a back end runs it.
class Chain {
 public:
  /// Starts from an audio file. With `mono`, it starts from the mean of the channels, and has no
  /// channel axis.
  Chain(std::shared_ptr<Decoder> file, bool mono);
  /// Starts from float32 values with one to three axes.
  explicit Chain(Array values);

  /// Adds a step. Throws DataError if its result would have more than kMaxFrames frames.
  void append(Primitive primitive);

  bool has_work() const { return file_ || !steps_.empty(); }
  const Extents& origin_extents() const { return steps_.empty() ? extents_ : steps_.front().input; }
  const std::vector<Step>& steps() const { return steps_; }
  const Extents& extents() const { return extents_; }

  /// Returns, for each step, the interval of its input that the result depends on. A last entry
  /// covers the whole result. Throws DataError if any has more than kMaxValues values.
  std::vector<Interval> windows() const;
  /// Returns the result's shape. Throws DataError as `windows` does.
  Shape shape() const;

  /// Decodes or copies `window` of each line of the origin to `out`. Throws DataError for a damaged
  /// file.
  void read_origin(Interval window, float* out, int64_t line_stride) const;

  /// Describes the steps in one line, for `Loader.explain`.
  std::string describe() const;

 private:
  std::shared_ptr<Decoder> file_;
  Array values_;
  std::vector<Step> steps_;
  Extents extents_;
};

}  // namespace feedline::audio
