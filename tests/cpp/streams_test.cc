// Streams through the C++ interface. These tests also take their threads through the sanitizers.

#include <algorithm>
#include <numeric>

#include "feedline/feedline.h"
#include "support.h"
#include "tar_file.h"

namespace feedline::test {
namespace {

class Streams : public testing::Test {
 protected:
  static constexpr int kShards = 30;
  static constexpr int kSamplesInShard = 7;
  static constexpr int kSamples = kShards * kSamplesInShard;

  Streams() {
    for (int shard = 0; shard < kShards; ++shard) {
      std::string file;
      for (int label = shard * kSamplesInShard; label < (shard + 1) * kSamplesInShard; ++label) {
        file += tar_with(fmt::format("{}.cls", label), std::to_string(label)).substr(0, 1024);
      }
      folder_.write(fmt::format("{:02}.tar", shard), file + std::string(1024, '\0'));
    }
  }

  Loader make(Settings settings, std::vector<Op> ops = {}) const {
    settings.shuffle = true;
    settings.seed = 3;
    settings.shuffle_buffer = 20;
    return {web_dataset({folder_.path() + "/*.tar"}, {.streaming = true}), std::move(ops),
            std::move(settings)};
  }

  static std::vector<int64_t> take(Loader::Iterator& batches, int steps = INT32_MAX) {
    std::vector<int64_t> labels;
    for (std::optional<Batch> batch; steps-- > 0 && (batch = batches.next());) {
      const Array& array = (*batch)["label"].array;
      labels.insert(labels.end(), array.data<int64_t>(), array.data<int64_t>() + array.size());
    }
    return labels;
  }

  static std::vector<int64_t> epoch_of(Loader loader) {
    Loader::Iterator batches = loader.iterate();
    return take(batches);
  }

  TemporaryFolder folder_;
};

TEST_F(Streams, EachSampleComesOnceInTheSameOrderOnAnyThreads) {
  std::vector<int64_t> labels = epoch_of(make({.batch_size = 8, .threads = 1}));
  EXPECT_EQ(epoch_of(make({.batch_size = 3, .threads = 8})), labels);
  std::vector<int64_t> all(kSamples);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_NE(labels, all);
  std::ranges::sort(labels);
  EXPECT_EQ(labels, all);
}

TEST_F(Streams, AFilteredStreamResumesWithTheRest) {
  const std::vector<Op> ops{Op::filter(
      [](const Sample& sample, Random&) { return *sample["label"].array.data<int64_t>() % 3 == 0; },
      "label", {.pure = true})};
  const Settings settings{.batch_size = 4, .threads = 4};
  const std::vector<int64_t> whole = epoch_of(make(settings, ops));
  ASSERT_EQ(whole.size(), kSamples / 3);

  Loader first = make(settings, ops);
  Loader::Iterator batches = first.iterate();
  std::vector<int64_t> labels = take(batches, 5);
  Loader second = make(settings, ops);
  second.load_state_dict(first.state_dict());
  std::ranges::copy(epoch_of(std::move(second)), std::back_inserter(labels));
  EXPECT_EQ(labels, whole);
}

}  // namespace
}  // namespace feedline::test
