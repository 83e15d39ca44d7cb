#pragma once

#include <optional>
#include <span>
#include <vector>

#include "codecs/image/image.h"
#include "codecs/image/jpeg/unpacked.h"
#include "feedline/sample.h"
#include "plan/primitives.h"

namespace feedline {

class Backend;
namespace audio {
class Chain;
}

/// One primitive of a chain, and the type of image that it is applied to.
struct Step {
  Primitive primitive;
  ImageType input;
};

/// How to make one image: where its pixels come from, and the primitives to apply. Nothing is
/// computed until a back end runs it.
class Chain {
 public:
  /// Starts from an image file's bytes, which are to be decoded to `channels` and `dtype`.
  Chain(Array bytes, const ImageHeader& header, int channels, DType dtype);
  /// Starts from an array of two or three dimensions. Throws DataError for any other.
  Chain(Array pixels, Layout layout);

  /// Lets a JPEG be decoded at a smaller size if the first resampling would shrink it far enough.
  void allow_dct_scaling() { may_reduce_ = header_ && header_->codec == &kJpegCodec; }

  /// Declares that the origin, whose header was read as a JPEG's, is an unpacked JPEG. With a
  /// `storage`, the origin is only its head. Call `allow_dct_scaling` before this, if at all.
  void mark_unpacked(std::shared_ptr<const jpeg::UnpackedStorage> storage);

  void append(Primitive primitive);
  /// Sets the result's layout. This also gives a channel axis to a two-dimensional image.
  void set_layout(Layout layout);

  bool has_work() const { return header_ || !steps_.empty(); }
  /// Whether a later Resample may still change how the file is decoded.
  bool awaits_resampling() const { return may_reduce_; }

  /// Runs the steps so far and restarts from their result, so that copies of this chain do not each
  /// repeat them.
  void compute_so_far(Backend& backend);
  // Returns a copy whose result is CHW, the layout that a pass writes and reads fastest.
  Chain planar() const;
  /// Restarts from `planes`, the result of `planar()`, with no steps.
  void resume_from(Array planes);

  /// Returns a copy with the same origin and layout, but no steps.
  Chain without_steps() const;

  /// Returns whether the chain goes from CHW to CHW and treats each plane on its own, as it does
  /// for a stack of masks.
  bool has_separate_planes() const;
  /// Returns the chain for `count` planes, starting at `first`. Requires `has_separate_planes()`.
  Chain planes(int first, int count) const;
  /// Drops all planes but `kept`, which is sorted. Requires `has_separate_planes()`.
  void keep_planes(std::span<const int64_t> kept);

  /// Returns what the chain starts from: a file's bytes if there is a `header()`, and otherwise
  /// pixels.
  const Array& origin() const { return origin_; }
  /// Returns where the rest of the file is, if `origin()` is only its start. Otherwise it is null.
  const jpeg::UnpackedStorage* storage() const { return storage_.get(); }
  /// Returns all bytes of the file, after reading them if need be.
  Array whole_file() const { return storage_ ? storage_->read_whole() : origin_; }
  const std::optional<ImageHeader>& header() const { return header_; }
  const ImageType& origin_type() const { return origin_type_; }
  Layout origin_layout() const { return origin_layout_; }

  const std::vector<Step>& steps() const { return steps_; }

  const ImageType& type() const { return type_; }
  Layout layout() const { return layout_; }
  /// Returns the result's shape. Throws DataError if it, or any intermediate image, is too large.
  Shape shape() const;

 private:
  void restart_from(Array planes);
  bool append_reduced(const Resample& resample);

  Array origin_;
  std::shared_ptr<const jpeg::UnpackedStorage> storage_;
  std::optional<ImageHeader> header_;
  ImageType origin_type_;
  Layout origin_layout_ = Layout::kHWC;
  std::vector<Step> steps_;
  ImageType type_;
  Layout layout_ = Layout::kHWC;
  bool has_channel_axis_ = true;
  bool may_reduce_ = false;
};

/// Computes chains, and mixes the samples of a batch. It is not thread-safe, so each thread has its
/// own.
class Backend {
 public:
  virtual ~Backend() = default;
  /// Fills `out`, which has the chain's type and shape. Throws DataError for a damaged file.
  virtual void run(const Chain& chain, const Array& out) = 0;
  /// Fills `out` with the result of an audio chain.
  virtual void run(const audio::Chain& chain, const Array& out) = 0;
  /// MixUp: replaces each item of a stack of floats by `own` times itself plus `other` times its
  /// partner. The arithmetic is float32.
  virtual void mix(const Array& stack, Partner partner, float own, float other) = 0;
  /// CutMix: overwrites `patch` in each item of a stack with the same patch of its partner.
  virtual void paste(const Array& stack, Partner partner, const Patch& patch) = 0;
};

}  // namespace feedline
