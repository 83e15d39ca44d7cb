// Compares the CPU back end's audio with the reference, on every vector target.

#include <algorithm>
#include <cmath>
#include <map>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "feedline/feedline.h"
#include "random_audio.h"

namespace feedline::test {
namespace {

std::vector<float> values_of(Backend& backend, const audio::Chain& chain) {
  const Array out(DType::kFloat32, chain.shape());
  backend.run(chain, out);
  return {out.data<float>(), out.data<float>() + out.size()};
}

TEST(CpuBackend, MatchesTheReferenceOnRandomAudioAndGivesEveryTargetTheSameBits) {
  cpu::CpuBackend fast;  // Reused by all cases, to expose stale scratch memory.
  reference::ReferenceBackend plain;
  std::map<int, std::vector<float>> first_results;
  for_seeds_and_targets(600, [&](Dice& dice) {
    const int name = dice.between(0, 1 << 30);
    const audio::Chain chain = random_audio_chain(dice);
    const std::vector<float> actual = values_of(fast, chain);
    const auto [first, is_first] = first_results.emplace(name, actual);
    ASSERT_EQ(actual, first->second) << chain.describe();
    if (!is_first) return;
    const std::vector<float> expected = values_of(plain, chain);
    float peak = 1;
    for (const float value : expected) peak = std::max(peak, std::abs(value));
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_NEAR(actual[i], expected[i], 1e-5 * peak) << chain.describe() << ", at " << i;
    }
  });
}

std::string silent_wav(uint32_t frames) {
  const auto word = [](uint32_t value) { return std::string(reinterpret_cast<char*>(&value), 4); };
  return "RIFF" + word(36 + 2 * frames) + "WAVEfmt " + word(16) + word(0x10001) + word(8000) +
         word(16000) + word(0x100002) + "data" + word(2 * frames) +
         std::string(size_t{2} * frames, '\0');
}

TEST(Audio, AFolderBecomesPaddedSpectrograms) {
  const TemporaryFolder folder;
  folder.write("a/short.wav", silent_wav(800));
  folder.write("b/long.wav", silent_wav(80000));
  Loader loader(
      audio_folder(folder.path()),
      {Op("DecodeAudio", {{"sample_rate", 16000}}), Op("TrimSilence"), Op("MFCC", {{"n_mfcc", 13}}),
       Op("TimeMasking", {{"time_mask_param", 5}}), Op("PadBatch")},
      {.batch_size = 2});
  const Batch batch = loader.peek().value_or(Batch());
  EXPECT_EQ(batch["audio"].array.shape(), (Shape{2, 13, 801}));
  EXPECT_EQ(batch["audio_length"].array.data<int64_t>()[0], 9);
}

}  // namespace
}  // namespace feedline::test
