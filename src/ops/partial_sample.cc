#include "ops/partial_sample.h"

#include <algorithm>

#include "codecs/audio/codec.h"
#include "feedline/error.h"

namespace feedline {

LazySample mutable_copy(LazySample sample) {
  for (auto& [name, lazy] : sample) {
    if (lazy.has_numbers()) lazy.field.array = lazy.field.array.clone();
  }
  return sample;
}

bool awaits_resampling(const LazySample& sample) {
  return std::ranges::any_of(sample, [](const auto& entry) {
    return entry.second.chain() && entry.second.chain()->awaits_resampling();
  });
}

bool is_lossy_clip(const Field& field) {
  if (field.kind != Kind::kBytes) return false;
  try {
    audio::FileBytes bytes(field);
    return audio::identify(bytes).is_lossy;
  } catch (const DataError&) {
    return false;
  }
}

bool has_lossy_clip(const LazySample& sample) {
  return std::ranges::any_of(sample,
                             [](const auto& entry) { return is_lossy_clip(entry.second.field); });
}

bool has_pending_audio(const LazySample& sample) {
  return std::ranges::any_of(sample, [](const auto& entry) {
    return entry.second.audio_chain() && entry.second.has_work();
  });
}

}  // namespace feedline
