#pragma once

#include <string>
#include <vector>

#include "ops/operator.h"

namespace feedline {

/// An operator that works on all of a sample's audio, or on the fields that `field` names. They all
/// get the same draws.
class AudioOperator : public Operator {
 public:
  /// `takes` is what the step can work on, and kUnknown for both.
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

  /// Whether values end up at other times, so that all of a sample's signals must go together.
  virtual bool moves_time() const { return false; }
  /// Adds the primitives. By default it calls `change` for each, with the same draws.
  virtual void change_all(const Clips& clips, Context& context) const;
  virtual void change(const Clip& /*clip*/, Random& /*random*/) const {}

  /// Throws unless the clip's rate is unknown or else `expected`, which is the argument `name`.
  void require_rate(const Clip& clip, int expected, std::string_view argument) const;
  /// Throws ConfigError, which ends with `remedy`, if it is unknown.
  int known_rate(const Clip& clip, std::string_view remedy) const;
  /// For a step that must cut them all at the same times.
  void require_one_length(const Clips& clips) const;

 private:
  Clips find_clips(LazySample& sample, bool shapes_only) const;
  Clip to_clip(const std::string& key, LazyField& lazy, bool shapes_only) const;

  Domain takes_;
  std::vector<std::string> fields_;
};

int read_sample_rate(const Args& args, std::string_view name);

/// The field that holds the sample rate of `field`.
std::string rate_field_name(std::string_view field);

/// What that field says, or else "sample_rate" or "sampling_rate", or 0. It counts only for a clip
/// whose rate is unknown.
int stated_rate(LazySample& sample, std::string_view field);
/// Makes it say `rate`, if it is there.
void restate_rate(LazySample& sample, std::string_view field, int rate, bool rehearsing);

/// Makes audio of an array that is called "audio".
void recognize_audio(std::string_view name, LazyField& lazy);

/// The chain, started from the array if need be. Integers are scaled to plus and minus 1.
audio::Chain& ensure_audio_chain(std::string_view name, LazyField& lazy, bool shapes_only);

}  // namespace feedline
