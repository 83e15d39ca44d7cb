#include "executors/cuda/host/lowering/audio_tables.h"

#include <algorithm>

#include "backends/cpu/audio/fft_plan.h"
#include "core/geometry.h"
#include "core/hash.h"

namespace feedline::cuda::sound {
namespace {

// Enough for the usual sample rates, times a few speeds.
constexpr size_t kMaxTables = 16;

// Returns the thread's cached table for `key`. The cache keeps a shared_ptr key alive, so its
// address cannot be reused for other values.
template <typename Key, typename Made>
const Made& cached(const Key& key, Made (*make)(const Key&)) {
  using Entry = std::pair<Key, Made>;
  thread_local std::vector<Entry> entries;
  const auto found = std::ranges::find(entries, key, &Entry::first);
  if (found != entries.end()) return found->second;
  if (entries.size() == kMaxTables) entries.erase(entries.begin());
  return entries.emplace_back(key, make(key)).second;
}

SincTable make_sinc_table(const audio::Resample& resample) {
  const std::vector<float> by_phase = resample_weights(resample);
  const int64_t taps = resample.taps();
  std::vector<float> by_tap(by_phase.size());
  std::vector<int> first_taps(resample.to);
  for (int64_t phase = 0; phase < resample.to; ++phase) {
    first_taps[phase] = static_cast<int>(resample.first_tap(phase));
    for (int64_t tap = 0; tap < taps; ++tap) {
      by_tap[tap * resample.to + phase] = by_phase[phase * taps + tap];
    }
  }
  SincTable made{};
  made.weights = made.table.append(by_tap);
  made.first_taps = made.table.append(first_taps);
  return made;
}

std::optional<AudioSpectrum::Layout> lay_out(const cpu::FftPlan& plan,
                                             const std::vector<Stage>& stages) {
  constexpr int kBanks = AudioSpectrum::kMostFrames;
  const auto points = static_cast<int>(plan.points);
  const int copies = std::ranges::all_of(stages, &Stage::has_butterfly) ? 1 : 2;
  for (int frames = AudioSpectrum::kMostFrames; frames > 0; frames /= 2) {
    // The skew spreads the frames evenly over the banks of shared memory.
    const int skew = kBanks / frames;
    const int pitch = round_up(std::max(points + 1 - skew, 0), kBanks) + skew;
    if (copies * frames * pitch > AudioSpectrum::kRoom) continue;
    return AudioSpectrum::Layout{static_cast<int>(plan.size), points,
                                 static_cast<int>(stages.size()), frames, pitch};
  }
  return std::nullopt;
}

FftTable make_fft_table(const std::shared_ptr<const std::vector<float>>& window) {
  const cpu::FftPlan plan(std::ssize(*window));
  std::vector<Complex> turns;
  const auto add_turns = [&](const std::vector<cpu::FftPlan::Turn>& more) {
    const auto start = static_cast<int>(turns.size());
    for (const auto [cosine, sine] : more) turns.push_back({cosine, sine});
    return start;
  };
  add_turns(plan.unpacking);
  std::vector<Stage> stages;
  stages.reserve(plan.stages.size());
  for (const cpu::FftPlan::Stage& stage : plan.stages) {
    stages.push_back({static_cast<int>(stage.radix), static_cast<int>(stage.span),
                      add_turns(stage.twiddles), add_turns(stage.roots)});
  }
  const std::optional<AudioSpectrum::Layout> layout = lay_out(plan, stages);
  if (!layout) return {};

  std::vector<float> weights = *window;
  if (plan.points != plan.size) {
    for (float& weight : weights) weight /= 2;
  }
  std::vector<int> places = plan.places;
  places.push_back(layout->points);
  FftTable made{.layout = *layout};
  made.window = made.table.append(weights);
  made.stages = made.table.append(stages);
  made.turns = made.table.append(turns);
  made.places = made.table.append(places);
  return made;
}

BandTable make_band_table(const std::shared_ptr<const std::vector<audio::Band>>& given) {
  std::vector<Bands::Band> bands;
  std::vector<float> weights;
  for (const audio::Band& band : *given) {
    bands.push_back({static_cast<int>(band.first), static_cast<int>(band.weights.size()),
                     static_cast<int>(weights.size())});
    weights.insert(weights.end(), band.weights.begin(), band.weights.end());
  }
  BandTable made{};
  made.bands = made.table.append(bands);
  made.weights = made.table.append(weights);
  return made;
}

}  // namespace

size_t Table::append(std::span<const std::byte> bytes) {
  const size_t start = round_up(bytes_->size(), GpuProgram::kAlignment);
  bytes_->resize(start + bytes.size());
  std::ranges::copy(bytes, bytes_->data() + start);
  key_ = hash(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()), key_);
  return start;
}

Buffer Table::add_to(GpuProgram& program) const {
  return program.constant(key_, bytes_->size(), [bytes = bytes_](uint8_t* out) {
    std::memcpy(out, bytes->data(), bytes->size());
  });
}

const SincTable& table_for(const audio::Resample& resample) {
  return cached(resample, make_sinc_table);
}

const FftTable& table_for(const audio::Spectrum& spectrum) {
  return cached(spectrum.window, make_fft_table);
}

const BandTable& table_for(const audio::Project& project) {
  return cached(project.bands, make_band_table);
}

}  // namespace feedline::cuda::sound
