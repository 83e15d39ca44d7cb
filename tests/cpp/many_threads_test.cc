// Batches that many worker threads make and finish together.

#include <latch>
#include <thread>

#include "core/threads/shared_loop.h"
#include "feedline/feedline.h"
#include "support.h"

namespace feedline::test {
namespace {

constexpr int kManyThreads = 128;

class GeneratedSource final : public Source {
 public:
  GeneratedSource(int64_t size, std::function<Sample(int64_t)> make)
      : size_(size), make_(std::move(make)) {}
  int64_t size() const override { return size_; }
  Sample read(int64_t index) const override { return make_(index); }

 private:
  int64_t size_;
  std::function<Sample(int64_t)> make_;
};

std::vector<Batch> epoch_with(int threads, const SourcePtr& source, const std::vector<Op>& ops,
                              int64_t batch_size) {
  Loader loader(source, ops, {.batch_size = batch_size, .seed = 0, .threads = threads});
  std::vector<Batch> batches;
  for (const Batch& batch : loader) batches.push_back(batch);
  return batches;
}

TEST(ManyThreads, PadAndMixAsOneThreadDoes) {
  // The images are large enough for pooled blocks, and the batches for shared loops.
  const auto source = std::make_shared<GeneratedSource>(20, [](int64_t index) -> Sample {
    Dice dice(static_cast<int>(index));
    const Array image = random_image(dice, {dice.between(8, 16), dice.between(12, 16)}, 3);
    return {{"image", {Kind::kImage, image}}, {"label", {Kind::kArray, Array::scalar(index % 3)}}};
  });
  const std::vector ops{Op("Resize", {{"size", 420}, {"max_size", 520}}), Op("ToTensor"),
                        Op("PadBatch", {{"fill", List{0.1, 0.2, 0.3}}}),
                        Op("CutMix", {{"num_classes", 3}}), Op("MixUp", {{"num_classes", 3}})};
  const std::vector<Batch> expected = epoch_with(1, source, ops, 6);
  const std::vector<Batch> actual = epoch_with(kManyThreads, source, ops, 6);
  ASSERT_EQ(actual.size(), 4);
  for (size_t i = 0; i < actual.size(); ++i) {
    for (const auto& [name, field] : expected.at(i)) {
      EXPECT_TRUE(same_bytes(actual[i][name].array, field.array)) << name << i;
    }
  }
}

TEST(ManyThreads, PutEverySmallSampleInItsRow) {
  const auto source = std::make_shared<GeneratedSource>(20'000, [](int64_t index) -> Sample {
    Sample sample{{"a", {Kind::kArray, Array::scalar(index)}},
                  {"b", {Kind::kArray, Array::scalar(-index)}}};
    // A few samples have their fields in another order, so that some batches mix both kinds.
    if (index % 3001 == 7) std::ranges::reverse(sample);
    return sample;
  });
  int64_t index = 0;
  for (const Batch& batch : epoch_with(kManyThreads, source, {}, 1000)) {
    EXPECT_EQ(batch.names(), R"("a", "b", "index")");
    for (int64_t row = 0; row < batch["a"].array.size(); ++row, ++index) {
      ASSERT_EQ(batch["a"].array.data<int64_t>()[row], index);
      ASSERT_EQ(batch["b"].array.data<int64_t>()[row], -index);
      ASSERT_EQ(batch["index"].array.data<int64_t>()[row], index);
    }
  }
  EXPECT_EQ(index, 20'000);
}

TEST(SharedLoop, AHelperTakesChunksAndItsErrorReachesTheOwner) {
  std::vector<int> visits(10);
  std::jthread([&] {
    std::jthread helper;
    SharedLoop::publish_with(
        [&](const auto& loop) { helper = std::jthread([loop] { loop->work(); }); });
    const std::thread::id owner = std::this_thread::get_id();
    std::latch both_have_a_chunk(2);
    const auto body = [&](int64_t begin, int64_t end) {
      if (begin < 2) both_have_a_chunk.arrive_and_wait();
      for (int64_t i = begin; i < end; ++i) ++visits[i];
      if (std::this_thread::get_id() != owner) throw Error("in the helper");
    };
    EXPECT_THROW(run_shared_loop(std::ssize(visits), 1 << 30, body), Error);
  }).join();
  EXPECT_EQ(visits, std::vector(10, 1));
}

}  // namespace
}  // namespace feedline::test
