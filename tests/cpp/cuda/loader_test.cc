// Whole loaders on the emulated GPU, for the sanitizers. tests/python/emulator has the rest.

#include "emulator/controls.h"
#include "executors/cuda/host/streams.h"
#include "feedline/feedline.h"
#include "support.h"

namespace feedline::test {
namespace {

class CudaLoader : public testing::Test {
 protected:
  CudaLoader() {
    setenv("FEEDLINE_CACHE_DIR", cache_.path().c_str(), 1);
    Dice dice(0);
    for (int i = 0; i < 30; ++i) {
      const Array image = random_image(dice, {dice.between(40, 90), dice.between(40, 90)}, 3);
      folder_.write(std::to_string(i % 3) + "/" + std::to_string(i) + ".jpg",
                    jpeg::encode(image, {.subsample_x = 1 + i % 2, .subsample_y = 1 + i % 4 / 3}));
    }
  }
  ~CudaLoader() override {
    unsetenv("FEEDLINE_CACHE_DIR");
    EXPECT_EQ(fl_emulator_get("allocated"), 0);
    EXPECT_EQ(fl_emulator_get("objects"), 0);
  }

  Loader loader(std::vector<Op> ops, std::string device) const {
    return {image_folder(folder_.path()),
            std::move(ops),
            {.batch_size = 7,
             .shuffle = true,
             .seed = 0,
             .threads = 3,
             .device = std::move(device),
             .gpu_memory = 64'000'000}};
  }

  static Array on_cpu(const BatchField& field, const Array& array) {
    return field.gpu ? field.gpu->to_cpu(array) : array;
  }

  /// Runs two epochs, and looks at the batches only afterwards. Returns the statistics.
  Value compare(const std::vector<Op>& placed, const std::vector<Op>& plain,
                const std::string& device) const {
    Loader expected = loader(plain, "cpu");
    Loader actual = loader(placed, device);
    std::vector<std::pair<Batch, Batch>> pairs;
    for (int epoch = 0; epoch < 2; ++epoch) {
      for (auto ours = actual.iterate(); const Batch& theirs : expected) {
        pairs.emplace_back(ours.next().value_or(Batch()), theirs);
      }
    }
    actual.close();
    for (const auto& [ours, theirs] : pairs) {
      for (const auto& [name, wanted] : theirs) {
        const BatchField& field = ours[name];
        EXPECT_EQ(field.gpu != nullptr, device != "cpu");
        if (wanted.stacked) {
          EXPECT_TRUE(same_bytes(on_cpu(field, field.array), wanted.array));
        }
        for (size_t i = 0; i < wanted.items.size(); ++i) {
          EXPECT_TRUE(same_bytes(on_cpu(field, field.items.at(i)), wanted.items[i]));
        }
      }
    }
    return actual.stats();
  }

  const std::vector<Op> training_{
      Op("DecodeImage"), Op("RandomResizedCrop", {{"size", 24}}), Op("RandomHorizontalFlip"),
      Op("ToTensor"),
      Op("Normalize", {{"mean", List{0.4, 0.5, 0.6}}, {"std", List{0.3, 0.2, 0.1}}})};

 private:
  TemporaryFolder folder_;
  TemporaryFolder cache_;
};

TEST_F(CudaLoader, TheTrainingPipelineGivesTheCpusBytes) {
  for (const std::string device : {"cuda", "cuda:1", "cpu"}) {
    const Value stats = compare({Op::on("cuda", training_)}, training_, device);
    EXPECT_EQ(stats["offloaded"].as_int(), 60) << device;
  }
  EXPECT_EQ(compare(training_, training_, "cuda")["offloaded"].as_int(), 0);
}

TEST_F(CudaLoader, ListsPaddingAndMixingGiveTheCpusBytes) {
  std::vector ops{Op("DecodeImage"), Op("RandAugment"), Op("ToTensor")};
  compare({Op::on("cuda", ops)}, ops, "cuda");
  ops.insert(ops.end(), {Op("PadBatch", {{"fill", 0.5}}), Op("CutMix", {{"num_classes", 3}}),
                         Op("MixUp", {{"num_classes", 3}})});
  compare({Op::on("cuda", ops)}, ops, "cuda");
}

// The emulator frees memory as early as it may, and runs the user's stream as late.
TEST_F(CudaLoader, ADroppedBatchLastsUntilItsStreamHasReadIt) {
  const cuda::Streams user(0);
  Loader expected = loader(training_, "cpu");
  Loader actual = loader({Op::on("cuda", training_)}, "cuda");
  std::vector<std::pair<Array, Array>> pairs;
  for (auto ours = actual.iterate(); const Batch& theirs : expected) {
    const Array& wanted = theirs["image"].array;
    const Array copy(wanted.dtype(), wanted.shape(),
                     user.driver->allocate_pinned(wanted.byte_size()));
    const BatchField field = ours.next().value_or(Batch())["image"];
    field.gpu->use_on(user.compute.get());
    user.driver->copy(copy.data(), field.array.data(), copy.byte_size(), user.compute.get());
    pairs.emplace_back(copy, wanted);
  }
  user.driver->synchronize(user.driver->record_event(user.compute.get()));
  for (const auto& [copy, wanted] : pairs) EXPECT_TRUE(same_bytes(copy, wanted));
}

TEST_F(CudaLoader, WorkMayBeAbandonedAtAnyTime) {
  for (const std::string device : {"cuda", "cpu"}) {
    Loader expected = loader(training_, "cpu");
    Loader actual = loader({Op::on("cuda", training_)}, device);
    for (int epoch = 30; epoch > 0; --epoch) {
      actual.set_epoch(epoch);
      actual.peek();
      loader({Op::on("cuda", training_)}, device).peek();
    }
    expected.set_epoch(1);
    const BatchField field = actual.peek().value_or(Batch())["image"];
    EXPECT_TRUE(same_bytes(on_cpu(field, field.array), (*expected.begin())["image"].array));
  }
}

TEST_F(CudaLoader, ALackOfMemoryLosesNoBatch) {
  Loader expected = loader(training_, "cpu");
  Loader actual = loader({Op::on("cuda", training_)}, "cuda");
  auto ours = actual.iterate();
  int errors = 0;
  for (const Batch& theirs : expected) {
    std::optional<Batch> batch;
    try {
      batch = ours.next();
      fl_emulator_set("memory", 0);
    } catch (const DeviceError&) {
      ++errors;
      fl_emulator_set("memory", INT64_MAX);
      batch = ours.next();
    }
    const BatchField field = batch.value_or(Batch())["image"];
    EXPECT_TRUE(same_bytes(on_cpu(field, field.array), theirs["image"].array));
  }
  fl_emulator_set("memory", INT64_MAX);
  EXPECT_GT(errors, 0);
}

}  // namespace
}  // namespace feedline::test
