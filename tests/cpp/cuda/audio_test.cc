// Compares the audio kernels with the reference back end, and bit for bit with the CPU back end.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <thread>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "codecs/audio/decoder.h"
#include "executors/cuda/host/lowering/lower.h"
#include "feedline/error.h"
#include "gpu_programs.h"
#include "random_audio.h"

namespace feedline::test {
namespace {

using audio::PadMode;
using Primitives = std::vector<audio::Primitive>;

cuda::Item item_of(const audio::Chain& chain) {
  std::optional<cuda::Lowered> lowered = cuda::lower(chain);
  if (!lowered) throw Error("a GPU cannot " + chain.describe());
  return {Array(DType::kFloat32, chain.shape(), nullptr), std::move(lowered->program)};
}

template <typename Runner>
Array result_of(const audio::Chain& chain) {
  const Array out(DType::kFloat32, chain.shape());
  Runner().run(chain, out);
  return out;
}

std::span<float> floats_of(const Array& array) {
  return {array.data<float>(), static_cast<size_t>(array.size())};
}

/// Compares bits, but lets NaNs differ, since processors differ in which NaN they produce.
testing::AssertionResult same_as_on_cpu(const Array& actual, const audio::Chain& chain) {
  const Array expected = result_of<cpu::CpuBackend>(chain);
  for (const Array& array : {actual, expected}) {
    std::ranges::replace_if(floats_of(array), [](float value) { return std::isnan(value); }, NAN);
  }
  return same_bytes(actual, expected) << "; " << chain.describe();
}

testing::AssertionResult runs_as_on_cpu(const audio::Chain& chain) {
  return same_as_on_cpu(run_alone(item_of(chain)), chain);
}

void expect_near_reference(const Array& actual, const audio::Chain& chain, float least_peak) {
  const Array expected = result_of<reference::ReferenceBackend>(chain);
  float peak = least_peak;
  for (const float value : floats_of(expected)) peak = std::max(peak, std::abs(value));
  for (int64_t i = 0; i < actual.size(); ++i) {
    ASSERT_NEAR(floats_of(actual)[i], floats_of(expected)[i], 1e-5 * peak)
        << chain.describe() << ", at " << i;
  }
}

Array random_sound(Dice& dice, const Shape& shape) {
  const Array values(DType::kFloat32, shape);
  std::ranges::copy(random_values(dice, values.size()), values.data<float>());
  return values;
}

audio::Chain chain_of(const Array& values, const Primitives& primitives) {
  audio::Chain chain(values);
  for (const audio::Primitive& primitive : primitives) chain.append(primitive);
  return chain;
}

audio::Spectrum hann(int size, int64_t hop, float power = 2) {
  std::vector<float> window(size);
  for (int i = 0; i < size; ++i) {
    window[i] = static_cast<float>(1 - std::cos(2 * std::numbers::pi * (i + 0.25) / size)) / 2;
  }
  return {std::make_shared<const std::vector<float>>(std::move(window)), hop, power};
}

// A real GPU's powf differs from the host's, so there a power of 1.5 would only be close to the
// CPU's.
TEST(CudaAudio, RandomChainsMatchTheReferenceAndTheCpu) {
  for_seeds(2000, [](Dice& dice) {
    const audio::Chain chain = random_audio_chain(dice);
    const Array actual = run_alone(item_of(chain));
    expect_near_reference(actual, chain, 1);
    ASSERT_TRUE(same_as_on_cpu(actual, chain));
  });
}

TEST(CudaAudio, RandomChainsShareLaunches) {
  for_seeds(6, [](Dice& dice) {
    std::vector<audio::Chain> chains;
    std::vector<cuda::Item> items;
    for (int i = 0; i < 100; ++i) {
      chains.push_back(random_audio_chain(dice));
      items.push_back(item_of(chains.back()));
    }
    const Together together = run_together(items);
    EXPECT_LT(together.launches, 50);
    for (size_t i = 0; i < chains.size(); ++i) {
      ASSERT_TRUE(same_as_on_cpu(together.results[i], chains[i]));
    }
  });
}

TEST(CudaAudio, FramesOfEverySizeMatchTheReferenceAndTheCpu) {
  for (const int size : {2, 3, 320, 400, 441, 480, 512, 551, 1009, 1024, 1102, 1200, 2048, 2557,
                         4096, 4800, 8192, 10000}) {
    SCOPED_TRACE(size);
    Dice dice(size);
    // Enough frames for several blocks, and for a last one that is not full.
    const int hop = size / 3 + 1;
    const int frames = size > 2048 ? 3 : size > 512 ? 11 : 35;
    const audio::Spectrum spectrum = hann(size, hop, size % 3 == 0 ? 1 : 2);
    audio::Chain chain = chain_of(random_sound(dice, {2, size + (frames - 1) * hop}), {spectrum});
    EXPECT_TRUE(runs_as_on_cpu(chain));
    chain.append(random_projection(dice, spectrum.bins()));
    EXPECT_TRUE(runs_as_on_cpu(chain));
    if (size > 4096) continue;  // The reference is too slow.
    const audio::Chain one_frame = chain_of(random_sound(dice, {size}), {spectrum});
    expect_near_reference(run_alone(item_of(one_frame)), one_frame, 0);
  }
}

TEST(CudaAudio, LeavesFramesThatDoNotFitSharedMemoryToTheCpu) {
  Dice dice(0);
  const Array sound = random_sound(dice, {20000});
  for (const int size : {2579, 6144, 16384}) {
    EXPECT_FALSE(cuda::lower(chain_of(sound, {hann(size, 1000)}))) << size;
  }
}

TEST(CudaAudio, UsualRatesAreResampledAsOnTheCpu) {
  Dice dice(0);
  const Array sound = random_sound(dice, {2, 20000});
  for (const audio::Resample& resample :
       {audio::Resample{441, 160}, {160, 441}, {3, 1}, {1, 2}, {147, 160, 64, 0.95, 14.8}}) {
    audio::Chain chain = chain_of(sound, {resample});
    EXPECT_TRUE(runs_as_on_cpu(chain));
    chain.append(audio::Slice{{1234, 5000}});
    EXPECT_TRUE(runs_as_on_cpu(chain));
  }
}

TEST(CudaAudio, SlicesMayLieFurtherOutsideThanAnIntCounts) {
  Dice dice(0);
  const Array sound = random_sound(dice, {2, 37});
  for (const PadMode outside :
       {PadMode::kConstant, PadMode::kEdge, PadMode::kReflect, PadMode::kWrap}) {
    for (const int64_t far : {int64_t{1} << 33, -(int64_t{1} << 33)}) {
      const audio::Slice slice{{far, far + 100}, outside, 3};
      EXPECT_TRUE(runs_as_on_cpu(chain_of(sound, {slice})));
    }
    const int64_t far = int64_t{1} << 35;
    EXPECT_TRUE(runs_as_on_cpu(
        chain_of(sound, {audio::Slice{{-far, far}, outside, 3}, audio::Resample{3, 2},
                         audio::Slice{{far - 5, far + 50}}})));
  }
}

TEST(CudaAudio, MeasuresOfLongAndOfManyLinesMatchTheCpu) {
  Dice dice(0);
  const audio::Mask mean{{{audio::Mask::kAllPlanes, {0, 1}, {2, 5}}}};
  for (const Shape& shape : {Shape{768}, {769}, {2, 1536}, {20001}, {256, 9}, {3, 201, 40}}) {
    for (const audio::Primitive& step :
         Primitives{audio::Noise{5, 0.3}, audio::LimitRange{0.5F}, mean}) {
      EXPECT_TRUE(runs_as_on_cpu(chain_of(random_sound(dice, shape), {step})));
    }
  }
}

TEST(CudaAudio, TheMeanIsAddedUpInTheCpusOrder) {
  Dice dice(0);
  // Whatever is added between the two is lost.
  const Array sound = random_sound(dice, {300, 500});
  floats_of(sound)[100] = floats_of(sound)[5000] = 1e30F;
  floats_of(sound)[400] = floats_of(sound)[140000] = -1e30F;
  EXPECT_TRUE(runs_as_on_cpu(chain_of(sound, {audio::Mask{{{0, {0, 1}, {0, 1}}}}})));
}

TEST(CudaAudio, ValuesThatAreNotFiniteOrNormalBehaveAsOnTheCpu) {
  for_seeds(1500, [](Dice& dice) {
    const audio::Chain plain = random_audio_chain(dice);
    const Array sound = random_sound(dice, plain.origin_extents().shape());
    if (dice.one_in(4)) {
      const float factor = dice.pick({0.0F, 1e-20F, 1e-39F});
      for (float& value : floats_of(sound)) value *= factor;
    }
    for (int count = dice.between(0, 3); count > 0; --count) {
      floats_of(sound)[dice.between(0, static_cast<int>(sound.size()) - 1)] =
          dice.pick({NAN, -NAN, INFINITY, -INFINITY, 3e38F, -0.0F});
    }
    audio::Chain chain(sound);
    for (const audio::Step& step : plain.steps()) chain.append(step.primitive);
    ASSERT_TRUE(runs_as_on_cpu(chain));
  });
}

TEST(CudaAudio, LogMelOfAWholeBatchTakesOneLaunchAndSendsItsTablesOnce) {
  Dice dice(0);
  const audio::Spectrum spectrum = hann(400, 160);
  const audio::Project bands = random_projection(dice, spectrum.bins());
  const audio::Logarithm decibels{4.34F, 1e-10F};
  const audio::Mask mask{{{0, {0, 1}, {3, 9}}}, 0};
  const auto launches = [&](const Primitives& before, const Primitives& after) {
    std::vector<audio::Chain> chains;
    std::vector<cuda::Item> items;
    int64_t bytes = 0;
    for (int i = 0; i < 32; ++i) {
      const Array sound = random_sound(dice, {dice.between(5000, 12000)});
      bytes += std::ssize(sound.bytes());
      audio::Chain& chain = chains.emplace_back(chain_of(sound, before));
      chain.append(audio::Slice{{-200, chain.extents().length + 200}, PadMode::kReflect});
      chain.append(spectrum);
      chain.append(bands);
      for (const audio::Primitive& primitive : after) chain.append(primitive);
      items.push_back(item_of(chain));
    }
    const Together together = run_together(items);
    EXPECT_LT(together.bytes_to_gpu, bytes + 60'000);
    for (size_t i = 0; i < chains.size(); ++i) {
      EXPECT_TRUE(same_as_on_cpu(together.results[i], chains[i]));
    }
    return together.launches;
  };
  EXPECT_EQ(launches({}, {decibels, audio::Scale{0.05F, 1}, mask, mask}), 1);
  EXPECT_EQ(launches({audio::Resample{441, 160}, audio::Scale{2}}, {decibels}), 2);
  // Whisper's log-mel steps.
  EXPECT_EQ(launches({}, {audio::Slice{{0, 30}}, decibels, audio::LimitRange{80}, audio::Scale{2}}),
            3);
}

TEST(CudaAudio, SixteenBitSoundCrossesTheBusAsSuchAndNoOtherDoes) {
  const Array sound(DType::kFloat32, {2, 1 << 15});
  for (int i = 0; i < sound.size(); ++i) floats_of(sound)[i] = static_cast<float>(i) / 32768 - 1;
  const auto bytes_a_value = [&] {
    const cuda::Item item = item_of(audio::Chain(sound));
    EXPECT_TRUE(same_bytes(run_alone(item), sound));
    return run_together({&item, 1}).bytes_to_gpu / sound.size();
  };
  EXPECT_EQ(bytes_a_value(), 2);
  for (const float other : {1.0F, -1.5F, 0x1p-16F, -0.0F, 1e-40F, 512.0F, INFINITY, NAN}) {
    floats_of(sound).back() = other;
    EXPECT_EQ(bytes_a_value(), 4) << other;
  }
}

TEST(CudaAudio, AProgramOutlivesItsWorkerAndItsTables) {
  Dice dice(0);
  std::vector<audio::Chain> chains;
  std::vector<cuda::Item> items;
  std::thread([&] {
    for (int i = 1; i <= 40; ++i) {
      chains.push_back(chain_of(random_sound(dice, {500}), {audio::Resample{1, i}, hann(64, 900)}));
      items.push_back(item_of(chains.back()));
    }
  }).join();
  const Together together = run_together(items);
  for (size_t i = 0; i < chains.size(); ++i) {
    EXPECT_TRUE(same_as_on_cpu(together.results[i], chains[i]));
  }
}

/// A file whose frames can be read up to `sound_frames`.
class Ramp final : public audio::Decoder {
 public:
  Ramp(int64_t frames, int64_t sound_frames) : sound_frames_(sound_frames) {
    header_.frames = frames;
    header_.channels = 1;
  }

  int64_t frames_read = 0;

 private:
  int64_t seek(int64_t frame) override { return next_ = frame; }
  int64_t read(float* out, int64_t frames) override {
    frames = std::clamp<int64_t>(sound_frames_ - next_, 0, frames);
    for (int64_t i = 0; i < frames; ++i) out[i] = static_cast<float>(next_++ % 1000);
    frames_read += frames;
    return frames;
  }

  int64_t sound_frames_;
  int64_t next_ = 0;
};

TEST(CudaAudio, OnlyTheNeededStretchIsDecodedAndDamageIsFoundOnTheWorker) {
  constexpr int64_t kFrames = 1'000'000;
  const auto crop_of = [](const std::shared_ptr<Ramp>& file) {
    audio::Chain chain(file, true);
    chain.append(hann(400, 160));
    chain.append(audio::Slice{{3000, 3010}});
    return chain;
  };
  const auto file = std::make_shared<Ramp>(kFrames, kFrames);
  const cuda::Item item = item_of(crop_of(file));
  // The 1 is the last frame, read to check that it exists.
  EXPECT_EQ(file->frames_read, 400 + 9 * 160 + 1);
  EXPECT_TRUE(same_as_on_cpu(run_alone(item), crop_of(file)));
  EXPECT_THROW(cuda::lower(crop_of(std::make_shared<Ramp>(kFrames, kFrames - 1))), DataError);
}

}  // namespace
}  // namespace feedline::test
