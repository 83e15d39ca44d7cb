// Checks that the audio programs, which approximate, stay within their stated error.

#include "executors/pim/host/lowering/audio.h"

#include <cmath>
#include <iostream>
#include <numbers>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "chains.h"
#include "codecs/audio/decoder.h"
#include "io/file.h"
#include "ops/audio/spectra.h"

namespace feedline::test {
namespace {

// The allowed errors: as fractions of the peak, and in decibels for values within 60 dB of the
// peak.
constexpr double kWaveformError = 5e-4;
constexpr double kSpectrumError = 2e-3;
constexpr double kDecibelError = 4;

Array run_on(Backend&& backend, const audio::Chain& chain) {
  Array out(DType::kFloat32, chain.shape());
  backend.run(chain, out);
  return out;
}

Array approximate(const audio::Chain& chain, Engine engine, pim::Counters* counters = nullptr) {
  Array out;
  const auto task = pim::lower(
      chain, [&](const audio::Chain& rest) { out = run_on(reference::ReferenceBackend(), rest); });
  if (!task) throw Error("the DPUs refuse: " + chain.describe());
  const pim::Counters used = run_task(*task, engine);
  if (counters != nullptr) *counters += used;
  return out;
}

struct Errors {
  double share = 0;
  double decibels = 0;

  /// `power` is the spectrum's, or 0 for a waveform.
  void add(const Array& actual, const Array& expected, double power) {
    ASSERT_EQ(actual.shape(), expected.shape());
    double peak = 1e-30;
    for (const float value : std::span(expected.data<float>(), expected.size())) {
      peak = std::max<double>(peak, std::abs(value));
    }
    for (int64_t i = 0; i < expected.size(); ++i) {
      const double got = actual.data<float>()[i];
      const double exact = expected.data<float>()[i];
      ASSERT_TRUE(std::isfinite(got));
      share = std::max(share, std::abs(got - exact) / peak);
      if (power > 0 && exact > peak * std::pow(1e-3, power)) {
        decibels = std::max(decibels, std::abs(20 / power * std::log10(got / exact)));
      }
    }
  }
};

/// Returns noise, a tone, or a square wave, which leaves the least headroom.
audio::Chain random_sound(Dice& dice, int64_t length) {
  const Array values(DType::kFloat32, dice.one_in(3) ? Shape{2, length} : Shape{length});
  const int kind = dice.between(0, 2);
  const double step = dice.between(1, 1000) * 3e-4;
  const double loudness = dice.pick({1e-4, 1.0, 3e4});
  for (int64_t i = 0; i < values.size(); ++i) {
    double value = std::cos(step * static_cast<double>(i));
    if (kind == 0) value = dice.between(-9999, 9999) / 1e4;
    values.data<float>()[i] =
        static_cast<float>(loudness * (kind == 2 ? std::copysign(1, value) : value));
  }
  return audio::Chain(values);
}

audio::Spectrum hann(int size, int hop, float power = 2) {
  const auto window = std::make_shared<std::vector<float>>(size);
  for (int i = 0; i < size; ++i) {
    (*window)[i] = static_cast<float>(1 - std::cos(2 * std::numbers::pi * i / size)) / 2;
  }
  return {window, hop, power};
}

audio::Project mel(int bands, int64_t bins) {
  const Dict given{{"n_mels", bands},
                   {"f_min", 0.0},
                   {"f_max", Value()},
                   {"norm", Value()},
                   {"mel_scale", "htk"}};
  return mel_filters(Args("MelScale", given), 16000, bins);
}

void pad(audio::Chain& chain, int64_t margin, audio::PadMode outside = audio::PadMode::kReflect) {
  chain.append(audio::Slice{{-margin, chain.extents().length + margin}, outside});
}

void add_errors(Errors& errors, const audio::Chain& chain, double power) {
  const Array simulated = approximate(chain, Engine::kSimulated);
  EXPECT_TRUE(same_bytes(approximate(chain, Engine::kNative), simulated));
  errors.add(simulated, run_on(reference::ReferenceBackend(), chain), power);
}

TEST(PimAudio, ResamplesWithinItsBound) {
  Errors errors;
  for_seeds(80, [&](Dice& dice) {
    using enum audio::PadMode;
    audio::Chain chain = random_sound(dice, dice.between(100, 6000));
    if (dice.one_in(2)) pad(chain, dice.side(700), dice.pick({kConstant, kEdge, kReflect, kWrap}));
    chain.append(dice.pick<audio::Resample>(
        {{441, 160}, {441, 320}, {160, 441}, {3, 1}, {1, 2}, {9, 10}, {2, 1, 32, 0.95, 14.8}}));
    if (dice.one_in(2)) {
      const int64_t length = chain.extents().length;
      chain.append(audio::Slice{{length / 3, length + dice.between(-3, 3)}});
    }
    add_errors(errors, chain, 0);
    EXPECT_LT(errors.share, kWaveformError);
  });
  std::cout << "error: " << errors.share << " of the peak\n";
}

TEST(PimAudio, MakesSpectraWithinItsBound) {
  Errors errors;
  for_seeds(80, [&](Dice& dice) {
    const int size = dice.pick({16, 60, 256, 400, 400, 480, 512, 1000, 1024});
    const auto spectrum = hann(size, dice.between(size / 4, size), dice.pick({1.0F, 2.0F}));
    audio::Chain chain = random_sound(dice, dice.between(size, 3 * size));
    if (dice.one_in(3)) chain.append(audio::Resample{2, 3});
    if (dice.one_in(2)) pad(chain, size / 2);
    chain.append(spectrum);
    if (dice.one_in(2)) chain.append(mel(dice.pick({23, 80, 128}), spectrum.bins()));
    if (dice.one_in(4))
      chain.append(audio::Slice{{chain.extents().length / 2, chain.extents().length}});
    add_errors(errors, chain, spectrum.power);
    EXPECT_LT(errors.share, kSpectrumError);
    EXPECT_LT(errors.decibels, kDecibelError);
  });
  std::cout << "error: " << errors.share << " of the peak, " << errors.decibels << " dB\n";
}

TEST(PimAudio, MakesMelSpectraOfRecordingsWithinItsBound) {
  const auto folder = shared_data("formats/ogg");
  if (folder.empty()) GTEST_SKIP();
  Errors waveforms;
  Errors bands;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (!file.is_regular_file()) continue;
    const Field bytes{Kind::kArray, read_file(file.path())};
    audio::Chain chain(audio::open_decoder(audio::FileBytes(bytes)), true);
    chain.append(audio::Slice{{0, std::min<int64_t>(chain.extents().length, 100000)}});
    chain.append(audio::Resample{441, 320});
    // The CPU's fast path stands in for the reference, which is too slow for these.
    waveforms.add(approximate(chain, Engine::kSimulated), run_on(cpu::CpuBackend(), chain), 0);
    pad(chain, 200);
    chain.append(hann(400, 160));
    chain.append(mel(80, 201));
    bands.add(approximate(chain, Engine::kSimulated), run_on(cpu::CpuBackend(), chain), 2);
  }
  std::cout << "error: " << waveforms.share << " and " << bands.share << " of the peak, "
            << bands.decibels << " dB\n";
  EXPECT_GT(waveforms.share, 0);
  EXPECT_LT(waveforms.share, kWaveformError);
  EXPECT_LT(bands.share, kSpectrumError);
  EXPECT_LT(bands.decibels, kDecibelError);
}

TEST(PimAudio, KeepsTheDpuBusyForAboutThePredictedTime) {
  for (const auto& steps :
       std::vector<std::vector<audio::Primitive>>{{audio::Resample{441, 160}},
                                                  {audio::Resample{1, 2}},
                                                  {hann(400, 160), mel(80, 201)},
                                                  {hann(512, 160, 1)},
                                                  {hann(1024, 256), mel(128, 513)}}) {
    Dice dice(1);
    audio::Chain chain = random_sound(dice, 64000);
    for (const audio::Primitive& step : steps) chain.append(step);
    const auto task = pim::lower(chain, [](const audio::Chain&) {});
    if (!task) FAIL() << chain.describe();
    const pim::Counters counters = run_task(*task, Engine::kSimulated);
    const auto cycles = static_cast<double>(counters.cycles);
    std::cout << chain.describe() << ": "
              << cycles /
                     static_cast<double>(chain.extents().length * chain.origin_extents().lines())
              << " cycles an output; " << describe(counters) << "\n";
    EXPECT_NEAR(task->passes[0].predicted_cycles, cycles, cycles / 3);
    EXPECT_GT(counters.issue_use(), 0.85);
  }
}

TEST(PimAudio, HandsBackWhatItCannotDo) {
  const Array silence(DType::kFloat32, {2000});
  std::fill_n(silence.data<float>(), silence.size(), 0.0F);
  const auto steps_left = [&](const std::vector<audio::Primitive>& steps) {
    audio::Chain chain(silence);
    for (const audio::Primitive& step : steps) chain.append(step);
    int64_t left = -1;
    const auto task =
        pim::lower(chain, [&](const audio::Chain& rest) { left = std::ssize(rest.steps()); });
    if (task) {
      run_task(*task, Engine::kSimulated);
      EXPECT_TRUE(same_bytes(approximate(chain, Engine::kNative),
                             run_on(reference::ReferenceBackend(), chain)));
    }
    return left;
  };
  EXPECT_EQ(steps_left({hann(64, 64), mel(8, 33), decibels(10), audio::LimitRange{80}}), 2);
  EXPECT_EQ(steps_left({hann(64, 64), cosine_transform(33, 4, true)}), 1);
  EXPECT_EQ(steps_left({audio::Resample{2, 1}, hann(14, 7)}), 1);
  EXPECT_EQ(steps_left({audio::Scale{2}, hann(64, 64)}), -1);
  EXPECT_EQ(steps_left({hann(2000, 64)}), -1);
  EXPECT_EQ(steps_left({hann(64, 64, 3)}), -1);
  EXPECT_EQ(steps_left({audio::Resample{4001, 4000}}), -1);
  silence.data<float>()[5] = NAN;
  EXPECT_EQ(steps_left({hann(64, 64)}), -1);
}

}  // namespace
}  // namespace feedline::test
