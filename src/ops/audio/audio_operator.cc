#include "ops/audio/audio_operator.h"

#include <algorithm>
#include <cmath>

#include "core/element.h"
#include "core/fail.h"

namespace feedline {
namespace {

bool can_be_audio(const LazyField& lazy) {
  const size_t axes = lazy.field.array.shape().size();
  return lazy.field.kind == Kind::kArray && axes >= 1 && axes <= 3;
}

void make_audio(LazyField& lazy) {
  lazy.field.kind = Kind::kAudio;
  lazy.fixed_size = !std::exchange(lazy.field.ragged, false);
}

LazyField* find_rate_field(LazySample& sample, std::string_view field) {
  LazyField* found = sample.find(rate_field_name(field));
  if (found == nullptr) found = sample.find("sample_rate");
  if (found == nullptr) found = sample.find("sampling_rate");  // As Hugging Face calls it.
  const bool is_number =
      found != nullptr && found->field.kind == Kind::kArray && found->field.array.size() == 1;
  return is_number ? found : nullptr;
}

int rate_in(const Array& number) {
  const double rate = load_element(number.data(), number.dtype(), 0);
  if (rate != std::clamp<double>(std::floor(rate), 1, audio::kMaxSampleRate)) {
    fail<DataError>("the sample rate is {}, but must be a whole number from 1 to {}", rate,
                    audio::kMaxSampleRate);
  }
  return static_cast<int>(rate);
}

// Throws ConfigError if an array has the clips' length, and so should have been cut with them.
void refuse_unchanged_signals(const Operator& step, const LazySample& sample, int64_t length) {
  constexpr int64_t kShortestClip = 256;  // A shorter array may have the clip's length by chance.
  for (const auto& [key, lazy] : sample) {
    if (length < kShortestClip || !can_be_audio(lazy) || lazy.shape().back() != length) continue;
    fail<ConfigError>(
        R"({0}: "{1}" is as long as the audio, but would not change with it; pass field=["audio", "{1}"], or field="audio" to leave it)",
        step.name(), key);
  }
}

}  // namespace

int read_sample_rate(const Args& args, std::string_view name) {
  return static_cast<int>(args.integer(name, 1, audio::kMaxSampleRate));
}

std::string rate_field_name(std::string_view field) {
  return field == "audio" ? "sample_rate" : fmt::format("{}_sample_rate", field);
}

int stated_rate(LazySample& sample, std::string_view field) {
  const LazyField* number = find_rate_field(sample, field);
  return number != nullptr ? rate_in(number->field.array) : 0;
}

void restate_rate(LazySample& sample, std::string_view field, int rate, bool is_dry_run) {
  LazyField* number = find_rate_field(sample, field);
  if (number == nullptr) return;
  const bool is_borrowed = field != "audio" && sample.find("audio") != nullptr &&
                           number == find_rate_field(sample, "audio");
  if (is_borrowed) return;
  // Other arrays whose rate this field stated still have the old rate, so record it in them.
  for (auto& [key, lazy] : sample) {
    if (is_dry_run || lazy.signal.sample_rate != 0 || find_rate_field(sample, key) != number)
      continue;
    if (lazy.field.kind == Kind::kAudio || can_be_audio(lazy)) {
      lazy.signal.sample_rate = rate_in(number->field.array);
    }
  }
  number->field.array = Array::scalar(rate);
}

void recognize_audio(std::string_view name, LazyField& lazy) {
  if (name == "audio" && can_be_audio(lazy)) make_audio(lazy);
}

audio::Chain& ensure_audio_chain(std::string_view name, LazyField& lazy, bool shapes_only) {
  if (lazy.audio_chain()) return *lazy.audio_chain();
  if (lazy.field.kind == Kind::kArray) make_audio(lazy);
  const Array& array = lazy.field.array;
  const DType dtype = array.dtype();
  if (array.shape().empty() || array.shape().size() > 3) {
    fail<DataError>("\"{}\" has {} axes, but audio has one to three", name, array.shape().size());
  }
  if (!is_float(dtype) && dtype != DType::kInt16 && dtype != DType::kInt32) {
    fail<DataError>("\"{}\" is {}, whose full scale is unknown; give floats, int16 or int32", name,
                    dtype_name(dtype));
  }
  if (array.size() == 0) fail<DataError>("the clip \"{}\" is empty", name);
  audio::Chain& chain = lazy.pending.emplace<audio::Chain>(
      shapes_only                ? Array(DType::kFloat32, array.shape(), nullptr)
      : dtype == DType::kFloat32 ? array
                                 : cast(array, DType::kFloat32));
  if (!is_float(dtype)) chain.append(audio::Scale{dtype == DType::kInt16 ? 0x1p-15F : 0x1p-31F});
  return chain;
}

AudioOperator::AudioOperator(const Args& args, Domain takes)
    : Operator(args), takes_(takes), fields_(read_field_names(args)) {}

void AudioOperator::apply(LazySample& sample, Context& context) const {
  if (context.assumed_headers != nullptr) {
    // In the dry run, an array of unknown length is empty, so the check cannot go on.
    for (const auto& [key, lazy] : sample) {
      const bool is_wanted =
          lazy.field.kind == Kind::kAudio || std::ranges::count(fields_, key) > 0;
      if (is_wanted && !lazy.audio_chain() && lazy.has_numbers() && lazy.field.array.size() == 0) {
        throw EndOfDryRun();
      }
    }
  }
  const Clips clips = find_clips(sample, context.shapes_only);
  for (const Clip& clip : clips) {
    Signal& signal = clip.lazy.signal;
    if (signal.sample_rate != 0) continue;
    // In the dry run, the rate field holds only a placeholder, so the assumed rate is used.
    const bool assumes_rate =
        context.assumed_headers != nullptr && find_rate_field(sample, clip.name) != nullptr;
    signal.sample_rate =
        assumes_rate ? context.assumed_headers->audio.sample_rate : stated_rate(sample, clip.name);
  }
  const int64_t length = clips.front().length();
  std::vector<int> rates;
  for (const Clip& clip : clips) rates.push_back(clip.lazy.signal.sample_rate);
  change_all(clips, context);
  for (size_t i = 0; i < clips.size(); ++i) {
    const int rate = clips[i].lazy.signal.sample_rate;
    if (rate != rates[i])
      restate_rate(sample, clips[i].name, rate, context.assumed_headers != nullptr);
  }
  if (fields_.empty() && moves_time()) refuse_unchanged_signals(*this, sample, length);
}

AudioOperator::Clips AudioOperator::find_clips(LazySample& sample, bool shapes_only) const {
  Clips clips;
  for (const std::string& key : fields_) {
    clips.push_back(to_clip(key, field(sample, key), shapes_only));
  }
  if (!fields_.empty()) return clips;
  for (auto& [key, lazy] : sample) {
    if (key == "audio" || lazy.field.kind == Kind::kAudio) {
      clips.push_back(to_clip(key, lazy, shapes_only));
    }
  }
  if (clips.empty()) {
    fail<ConfigError>("{}: the sample has no audio; set field= to one of {}", name(),
                      sample.names());
  }
  return clips;
}

AudioOperator::Clip AudioOperator::to_clip(const std::string& key, LazyField& lazy,
                                           bool shapes_only) const {
  if (lazy.field.kind != Kind::kAudio && !can_be_audio(lazy)) {
    fail<ConfigError>("{}: the field \"{}\" is not audio{}", name(), key,
                      lazy.field.kind == Kind::kBytes
                          ? " yet, but a file's bytes, as folders and Hugging Face's decode=False "
                            "give; put DecodeAudio() first"
                          : "");
  }
  const bool is_fresh = !lazy.audio_chain();
  audio::Chain& chain = ensure_audio_chain(key, lazy, shapes_only);
  const audio::Extents& extents = chain.extents();
  Domain& domain = lazy.signal.domain;
  if (takes_ == Domain::kWaveform && (domain == Domain::kSpectrogram || extents.axes == 3)) {
    fail<ConfigError>("{}: \"{}\" is a spectrogram; put this step before the one that makes it",
                      name(), key);
  }
  if (takes_ == Domain::kSpectrogram && (domain == Domain::kWaveform || extents.axes == 1)) {
    fail<ConfigError>("{}: \"{}\" is a waveform; put Spectrogram() or MelSpectrogram() first",
                      name(), key);
  }
  if (is_fresh && takes_ != Domain::kSpectrogram && extents.rows > extents.length &&
      extents.rows > audio::kMaxChannels && (takes_ == Domain::kWaveform || extents.length <= 2)) {
    fail<DataError>(
        "{}: \"{}\" has the shape ({}, {}), but time must be the last axis; transpose it", name(),
        key, extents.rows, extents.length);
  }
  if (takes_ != Domain::kUnknown) domain = takes_;
  return {key, lazy, chain};
}

void AudioOperator::change_all(const Clips& clips, Context& context) const {
  for (const Clip& clip : clips) {
    Random random = context.random;
    change(clip, random);
  }
}

void AudioOperator::require_rate(const Clip& clip, int expected, std::string_view argument) const {
  const int rate = clip.lazy.signal.sample_rate;
  if (rate == 0 || rate == expected) return;
  fail<DataError>(
      "{0}: \"{1}\" is at {2} Hz, but {3} is {4}; change that, or use DecodeAudio(sample_rate={4})",
      name(), clip.name, rate, argument, expected);
}

int AudioOperator::known_rate(const Clip& clip, std::string_view remedy) const {
  if (clip.lazy.signal.sample_rate != 0) return clip.lazy.signal.sample_rate;
  fail<ConfigError>("{}: the rate of \"{}\" is unknown; give the sample a field \"{}\", or {}",
                    name(), clip.name, rate_field_name(clip.name), remedy);
}

void AudioOperator::require_one_length(const Clips& clips) const {
  for (const Clip& clip : clips) {
    if (clip.length() == clips.front().length()) continue;
    fail<DataError>(
        R"({}: "{}" has {} frames but "{}" has {}; to cut them apart, give each a step with field=)",
        name(), clips.front().name, clips.front().length(), clip.name, clip.length());
  }
}

}  // namespace feedline
