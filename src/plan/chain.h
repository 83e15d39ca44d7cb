#pragma once

#include <optional>
#include <span>
#include <vector>

#include "codecs/image/image.h"
#include "feedline/sample.h"
#include "plan/primitives.h"

namespace feedline {

class Backend;
namespace audio {
class Chain;
}

struct Step {
  Primitive primitive;
  ImageType input;
};

/// How to make one image: where its pixels come from, and the primitives to apply. Nothing is
/// computed until a back end runs it.
class Chain {
 public:
  /// Starts from a file's bytes, to be decoded with `channels` and `dtype`.
  Chain(Array bytes, const ImageHeader& header, int channels, DType dtype);
  /// Starts from an array of two or three dimensions. Throws DataError for any other.
  Chain(Array pixels, Layout layout);

  /// Lets a JPEG be decoded at a smaller size if the first resampling would shrink it far enough.
  void allow_dct_scaling() { may_reduce_ = header_ && header_->codec == &kJpegCodec; }

  void append(Primitive primitive);
  /// Sets the result's layout. A result from two dimensions gains its channel axis.
  void set_layout(Layout layout);

  bool has_work() const { return header_ || !steps_.empty(); }
  /// Whether a later Resample may still change how the file is decoded.
  bool awaits_resampling() const { return may_reduce_; }

  /// Computes the pixels so far and starts again from them, so that copies of it share that work.
  void compute_so_far(Backend& backend);
  // Its two halves. Planes are what a pass writes and reads fastest.
  Chain planar() const;
  void resume_from(Array planes);

  /// The same start and the same layout, for the steps to be appended anew.
  Chain without_steps() const;

  /// Whether it makes planes from planes that never mix, as a stack of masks does.
  bool has_separate_planes() const;
  /// For such a chain, the same for `count` planes from `first` on.
  Chain planes(int first, int count) const;
  /// For such a chain, keeps only these planes, in rising order.
  void keep_planes(std::span<const int64_t> kept);

  /// The pixels, or the file's bytes if there is a header.
  const Array& origin() const { return origin_; }
  const std::optional<ImageHeader>& header() const { return header_; }
  const ImageType& origin_type() const { return origin_type_; }
  Layout origin_layout() const { return origin_layout_; }

  const std::vector<Step>& steps() const { return steps_; }

  const ImageType& type() const { return type_; }
  Layout layout() const { return layout_; }
  /// Throws DataError if the result or a step towards it is too large to hold.
  Shape shape() const;

 private:
  void restart_from(Array planes);
  bool append_reduced(const Resample& resample);

  Array origin_;
  std::optional<ImageHeader> header_;
  ImageType origin_type_;
  Layout origin_layout_ = Layout::kHWC;
  std::vector<Step> steps_;
  ImageType type_;
  Layout layout_ = Layout::kHWC;
  bool has_channel_axis_ = true;
  bool may_reduce_ = false;
};

/// Runs chains. One thread uses one.
class Backend {
 public:
  virtual ~Backend() = default;
  /// Fills `out`, which has the chain's type and shape. Throws DataError for a damaged file.
  virtual void run(const Chain& chain, const Array& out) = 0;
  virtual void run(const audio::Chain& chain, const Array& out) = 0;
  /// In a stack of floats, makes each item `own` times itself plus `other` times its partner, in
  /// float32.
  virtual void mix(const Array& stack, Partner partner, float own, float other) = 0;
  /// In a stack, gives each item that part of its partner.
  virtual void paste(const Array& stack, Partner partner, const Patch& patch) = 0;
};

}  // namespace feedline
