#pragma once

#include <string>
#include <vector>

#include "ops/operator.h"

namespace feedline {

/// An operator that works on all of a sample's audio, or on the fields that `field` names. They all
/// get the same draws.
class AudioOperator : public Operator {
 public:
  /// `takes` says whether the step works on waveforms or spectrograms. kUnknown means both.
  AudioOperator(const Args& args, Domain takes);

  void apply(LazySample& sample, Context& context) const final;
  Requirement requirement() const override { return Requirement::kFloats; }

 protected:
  /// One field that the step works on.
  struct Clip {
    const std::string& name;
    LazyField& lazy;
    audio::Chain& chain;

    int64_t length() const { return chain.extents().length; }
  };
  using Clips = std::vector<Clip>;

  /// Returns whether the step moves values in time, so that all of a sample's signals must go
  /// through it together.
  virtual bool moves_time() const { return false; }
  /// Appends the primitives to all clips. By default it calls `change` for each, with the same
  /// random draws.
  virtual void change_all(const Clips& clips, Context& context) const;
  virtual void change(const Clip& /*clip*/, Random& /*random*/) const {}

  /// Throws DataError if the clip's rate is known and is not `expected`, the value of `argument`.
  void require_rate(const Clip& clip, int expected, std::string_view argument) const;
  /// Returns the clip's rate. If that is unknown, throws a ConfigError that ends with `remedy`.
  int known_rate(const Clip& clip, std::string_view remedy) const;
  /// Throws DataError unless all clips have the same length, as they must to be cut at the same
  /// times.
  void require_one_length(const Clips& clips) const;

 private:
  Clips find_clips(LazySample& sample, bool shapes_only) const;
  Clip to_clip(const std::string& key, LazyField& lazy, bool shapes_only) const;

  Domain takes_;
  std::vector<std::string> fields_;
};

int read_sample_rate(const Args& args, std::string_view name);

/// Returns the name of the field that holds the sample rate of `field`.
std::string rate_field_name(std::string_view field);

/// Returns the sample rate of `field` as the sample states it: in `rate_field_name(field)`, or else
/// in "sample_rate" or "sampling_rate". Returns 0 if there is none. It applies only to a clip whose
/// rate is not known otherwise.
int stated_rate(LazySample& sample, std::string_view field);
/// Sets the field that `stated_rate` reads to `rate`, unless there is none, or it belongs to
/// another clip called "audio".
void restate_rate(LazySample& sample, std::string_view field, int rate, bool is_dry_run);

/// Marks the field as audio if it is a suitable array called "audio".
void recognize_audio(std::string_view name, LazyField& lazy);

/// Returns the pending work on audio, after starting a chain from the array if there is none.
/// Integers are scaled to the range from -1 to 1.
audio::Chain& ensure_audio_chain(std::string_view name, LazyField& lazy, bool shapes_only);

}  // namespace feedline
