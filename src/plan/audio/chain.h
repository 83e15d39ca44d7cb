#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plan/audio/primitives.h"

namespace feedline::audio {

class Decoder;

/// No step may make more values: 1 GiB.
inline constexpr int64_t kMaxValues = 1 << 28;

struct Step {
  Primitive primitive;
  Extents input;
};

/// How to make one waveform or spectrogram. Nothing is computed until a back end runs it.
class Chain {
 public:
  /// Starts from a file. With `mono`, from the mean of its channels, without that axis.
  Chain(std::shared_ptr<Decoder> file, bool mono);
  /// Starts from float32 values with one to three axes.
  explicit Chain(Array values);

  /// Throws DataError if the result would be absurdly long.
  void append(Primitive primitive);

  bool has_work() const { return file_ || !steps_.empty(); }
  const Extents& origin_extents() const { return steps_.empty() ? extents_ : steps_.front().input; }
  const std::vector<Step>& steps() const { return steps_; }
  const Extents& extents() const { return extents_; }

  /// The part of each step's input that the result depends on, and last, all of the result. Throws
  /// DataError if one is too large to hold.
  std::vector<Interval> windows() const;
  /// The result's. It throws as `windows` does.
  Shape shape() const;

  /// Writes that part of each of the origin's lines. Throws DataError for a damaged file.
  void read_origin(Interval window, float* out, int64_t line_stride) const;

  /// One line for `explain`.
  std::string describe() const;

 private:
  std::shared_ptr<Decoder> file_;
  Array values_;
  std::vector<Step> steps_;
  Extents extents_;
};

}  // namespace feedline::audio
