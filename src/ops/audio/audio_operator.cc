#include "ops/audio/audio_operator.h"

#include <algorithm>
#include <cmath>

#include "core/element.h"
#include "core/fail.h"

namespace feedline {
namespace {

bool can_be_audio(const Draft& draft) {
  const size_t axes = draft.field.array.shape().size();
  return draft.field.kind == Kind::kArray && axes >= 1 && axes <= 3;
}

void make_audio(Draft& draft) {
  draft.field.kind = Kind::kAudio;
  draft.fixed_size = !std::exchange(draft.field.ragged, false);
}

Draft* find_rate_field(DraftSample& sample, std::string_view field) {
  Draft* found = sample.find(rate_field_name(field));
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

void refuse_left_behind(const Operator& step, const DraftSample& sample, int64_t length) {
  constexpr int64_t kShortestClip = 256;  // A shorter array may have the clip's length by chance.
  for (const auto& [key, draft] : sample) {
    if (length < kShortestClip || !can_be_audio(draft) || draft.shape().back() != length) continue;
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

int stated_rate(DraftSample& sample, std::string_view field) {
  const Draft* number = find_rate_field(sample, field);
  return number != nullptr ? rate_in(number->field.array) : 0;
}

void restate_rate(DraftSample& sample, std::string_view field, int rate, bool rehearsing) {
  Draft* number = find_rate_field(sample, field);
  if (number == nullptr) return;
  const bool is_borrowed = field != "audio" && sample.find("audio") != nullptr &&
                           number == find_rate_field(sample, "audio");
  if (is_borrowed) return;
  // Arrays that go by the same number keep the old one.
  for (auto& [key, draft] : sample) {
    if (rehearsing || draft.signal.sample_rate != 0 || find_rate_field(sample, key) != number)
      continue;
    if (draft.field.kind == Kind::kAudio || can_be_audio(draft)) {
      draft.signal.sample_rate = rate_in(number->field.array);
    }
  }
  number->field.array = Array::scalar(rate);
}

void recognize_audio(std::string_view name, Draft& draft) {
  if (name == "audio" && can_be_audio(draft)) make_audio(draft);
}

audio::Chain& sound_of(std::string_view name, Draft& draft, bool dry) {
  if (draft.sound) return *draft.sound;
  if (draft.field.kind == Kind::kArray) make_audio(draft);
  const Array& array = draft.field.array;
  const DType dtype = array.dtype();
  if (array.shape().empty() || array.shape().size() > 3) {
    fail<DataError>("\"{}\" has {} axes, but audio has one to three", name, array.shape().size());
  }
  if (!is_float(dtype) && dtype != DType::kInt16 && dtype != DType::kInt32) {
    fail<DataError>("\"{}\" is {}, whose full scale is unknown; give floats, int16 or int32", name,
                    dtype_name(dtype));
  }
  if (array.size() == 0) fail<DataError>("the clip \"{}\" is empty", name);
  audio::Chain& chain =
      draft.sound.emplace(dry ? Array(DType::kFloat32, array.shape(), nullptr)
                          : dtype == DType::kFloat32 ? array
                                                     : cast(array, DType::kFloat32));
  if (!is_float(dtype)) chain.append(audio::Scale{dtype == DType::kInt16 ? 0x1p-15F : 0x1p-31F});
  return chain;
}

AudioOperator::AudioOperator(const Args& args, Domain takes)
    : Operator(args), takes_(takes), fields_(read_field_names(args)) {}

void AudioOperator::apply(DraftSample& sample, Context& context) const {
  if (context.rehearsal != nullptr) {
    // An outline's arrays of unknown length are empty.
    for (const auto& [key, draft] : sample) {
      const bool is_wanted =
          draft.field.kind == Kind::kAudio || std::ranges::count(fields_, key) > 0;
      if (is_wanted && !draft.sound && draft.has_numbers() && draft.field.array.size() == 0) {
        throw EndOfRehearsal();
      }
    }
  }
  const Clips clips = find_clips(sample, context.dry);
  for (const Clip& clip : clips) {
    Signal& signal = clip.draft.signal;
    if (signal.sample_rate != 0) continue;
    // The rate that an outline shows is not the samples'.
    const bool imagines =
        context.rehearsal != nullptr && find_rate_field(sample, clip.name) != nullptr;
    signal.sample_rate =
        imagines ? context.rehearsal->audio.sample_rate : stated_rate(sample, clip.name);
  }
  const int64_t length = clips.front().length();
  std::vector<int> rates;
  for (const Clip& clip : clips) rates.push_back(clip.draft.signal.sample_rate);
  change_all(clips, context);
  for (size_t i = 0; i < clips.size(); ++i) {
    const int rate = clips[i].draft.signal.sample_rate;
    if (rate != rates[i]) restate_rate(sample, clips[i].name, rate, context.rehearsal != nullptr);
  }
  if (fields_.empty() && moves_time()) refuse_left_behind(*this, sample, length);
}

AudioOperator::Clips AudioOperator::find_clips(DraftSample& sample, bool dry) const {
  Clips clips;
  for (const std::string& key : fields_) {
    clips.push_back(to_clip(key, field(sample, key), dry));
  }
  if (!fields_.empty()) return clips;
  for (auto& [key, draft] : sample) {
    if (key == "audio" || draft.field.kind == Kind::kAudio) {
      clips.push_back(to_clip(key, draft, dry));
    }
  }
  if (clips.empty()) {
    fail<ConfigError>("{}: the sample has no audio; set field= to one of {}", name(),
                      sample.names());
  }
  return clips;
}

AudioOperator::Clip AudioOperator::to_clip(const std::string& key, Draft& draft, bool dry) const {
  if (draft.field.kind != Kind::kAudio && !can_be_audio(draft)) {
    fail<ConfigError>("{}: the field \"{}\" is not audio{}", name(), key,
                      draft.field.kind == Kind::kBytes
                          ? " yet, but a file's bytes, as folders and Hugging Face's decode=False "
                            "give; put DecodeAudio() first"
                          : "");
  }
  const bool is_fresh = !draft.sound;
  audio::Chain& chain = sound_of(key, draft, dry);
  const audio::Form& form = chain.form();
  Domain& domain = draft.signal.domain;
  if (takes_ == Domain::kWaveform && (domain == Domain::kSpectrogram || form.axes == 3)) {
    fail<ConfigError>("{}: \"{}\" is a spectrogram; put this step before the one that makes it",
                      name(), key);
  }
  if (takes_ == Domain::kSpectrogram && (domain == Domain::kWaveform || form.axes == 1)) {
    fail<ConfigError>("{}: \"{}\" is a waveform; put Spectrogram() or MelSpectrogram() first",
                      name(), key);
  }
  if (is_fresh && takes_ != Domain::kSpectrogram && form.rows > form.length &&
      form.rows > audio::kMaxChannels && (takes_ == Domain::kWaveform || form.length <= 2)) {
    fail<DataError>(
        "{}: \"{}\" has the shape ({}, {}), but time must be the last axis; transpose it", name(),
        key, form.rows, form.length);
  }
  if (takes_ != Domain::kUnknown) domain = takes_;
  return {key, draft, chain};
}

void AudioOperator::change_all(const Clips& clips, Context& context) const {
  for (const Clip& clip : clips) {
    Random random = context.random;
    change(clip, random);
  }
}

void AudioOperator::require_rate(const Clip& clip, int expected, std::string_view argument) const {
  const int rate = clip.draft.signal.sample_rate;
  if (rate == 0 || rate == expected) return;
  fail<DataError>(
      "{0}: \"{1}\" is at {2} Hz, but {3} is {4}; change that, or use DecodeAudio(sample_rate={4})",
      name(), clip.name, rate, argument, expected);
}

int AudioOperator::known_rate(const Clip& clip, std::string_view remedy) const {
  if (clip.draft.signal.sample_rate != 0) return clip.draft.signal.sample_rate;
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
