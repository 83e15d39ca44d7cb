// The runtime takes work items that carry their own data, as a stream would supply them.

#include "feedline/feedline.h"
#include "runtime/batch_job.h"
#include "runtime/runtime.h"
#include "support.h"

namespace feedline::test {
namespace {

/// Stands for a stream, which cannot read a sample by its number.
class Unreadable final : public Source {
 public:
  int64_t size() const override { return 0; }
  Sample read(int64_t /*index*/) const override { throw Error("the source was read"); }
};

/// A batch of the first `count` payloads. The one after them replaces any that is bad.
class PayloadBatch final : public BatchJob {
 public:
  PayloadBatch(const Runtime& runtime, std::vector<Sample> payloads, int64_t count)
      : BatchJob(runtime.context(), {.samples = count,
                                     .on_error = OnError::kReplace,
                                     .buffers = std::make_shared<BufferPool>()}),
        payloads_(std::move(payloads)) {}

  WorkItem item(int64_t slot) const override { return item_with(slot, slot); }

 private:
  WorkItem substitute_item(int64_t slot, int /*attempt*/) const override {
    return item_with(slot, size());
  }
  WorkItem item_with(int64_t slot, int64_t index) const {
    return {{.seed = 5, .position = static_cast<uint64_t>(slot)},
            index,
            [sample = payloads_.at(index)] { return PartialSample{make_lazy(sample)}; }};
  }

  std::vector<Sample> payloads_;
};

class WorkItems : public testing::Test {
 protected:
  std::vector<Sample> payloads() const {
    std::vector<Sample> samples;
    samples.reserve(source_->size());
    for (int64_t index = 0; index < source_->size(); ++index) {
      samples.push_back(source_->read(index));
    }
    return samples;
  }

  void expect_batch_of(std::vector<int64_t> indices, BatchJob& job) const {
    Loader loader(source_, ops_, {.batch_size = 4, .seed = 5, .sampler = std::move(indices)});
    EXPECT_TRUE(same_bytes(job.result()["image"].array, (*loader.begin())["image"].array));
  }

  Dice dice_{0};
  Array strip_ = random_image(dice_, {5 * 12, 12}, 3);
  SourcePtr source_ = arrays({{"image", Array(DType::kUint8, {5, 12, 12, 3}, strip_.memory())}});
  std::vector<Op> ops_{Op("RandomResizedCrop", {{"size", 8}}), Op("ToTensor")};
  Runtime runtime_{Pipeline(std::make_shared<Unreadable>(), ops_), {}, {}};
};

TEST_F(WorkItems, PayloadsGiveTheBatchOfANumberedSource) {
  runtime_.start(2);
  const auto job = std::make_shared<PayloadBatch>(runtime_, payloads(), 4);
  runtime_.run(job);
  expect_batch_of({0, 1, 2, 3}, *job);
}

TEST_F(WorkItems, ABadPayloadIsReplaced) {
  std::vector<Sample> samples = payloads();
  samples[1] = {};
  runtime_.start(2);
  const auto job = std::make_shared<PayloadBatch>(runtime_, samples, 4);
  runtime_.run(job);
  expect_batch_of({0, 4, 2, 3}, *job);
  ASSERT_EQ(job->bad_samples().size(), 1);
  EXPECT_EQ(job->bad_samples()[0].index(), 1);
}

}  // namespace
}  // namespace feedline::test
