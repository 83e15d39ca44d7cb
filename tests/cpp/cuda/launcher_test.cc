#include "backends/reference/reference.h"
#include "core/element.h"
#include "executors/cuda/host/staging.h"
#include "executors/cuda/kernels/batch.h"
#include "gpu_programs.h"
#include "runtime/padding.h"

namespace feedline::test {
namespace {

using namespace cuda;

/// Returns an item whose program copies `values` to its output through `hops` scratch buffers.
Item copying_item(const Array& values, int hops, std::optional<uint64_t> key = std::nullopt) {
  GpuProgram program;
  const auto write = [values](uint8_t* out) { std::ranges::copy(values.bytes(), out); };
  Buffer in = key ? program.constant(*key, values.byte_size(), write)
                  : program.input(values.byte_size(), write);
  for (int hop = 0; hop <= hops; ++hop) {
    const Buffer out = hop < hops ? program.scratch(values.byte_size()) : program.output();
    program.pass<CopyWords>(CopyWords::blocks(values.size()), [=](const Addresses& at) {
      return CopyWords::Job{at(in), at(out), values.size(),
                            static_cast<int>(dtype_size(values.dtype()))};
    });
    in = out;
  }
  return {values, std::move(program)};
}

TEST(CudaLauncher, OneLaunchServesSamplesOfAllSizes) {
  Dice dice(0);
  std::vector<Item> jobs;
  jobs.reserve(100);
  for (int i = 0; i < 100; ++i)
    jobs.push_back(copying_item(random_image(dice, dice.size(60), 3), i % 3));
  const Together together = run_together(jobs);
  EXPECT_EQ(together.launches, 3);
  for (size_t i = 0; i < jobs.size(); ++i) {
    EXPECT_TRUE(same_bytes(together.results[i], jobs[i].values));
  }
}

TEST(CudaLauncher, GroupsTakeTurnsInASmallWorkspace) {
  for_seeds(5, [](Dice& dice) {
    std::vector<Item> jobs;
    jobs.reserve(200);
    for (int i = 0; i < 200; ++i) {
      jobs.push_back(copying_item(random_image(dice, dice.size(80), 1), dice.pick({0, 1, 2, 50})));
    }
    const Together together = run_together(jobs, 2'000'000);
    for (size_t i = 0; i < jobs.size(); ++i) {
      EXPECT_TRUE(same_bytes(together.results[i], jobs[i].values));
    }
  });
}

TEST(CudaLauncher, StagedInputsMayComeInAnyOrderAndOutgrowThePool) {
  constexpr int64_t kCap = 2'000'000;
  const auto streams = std::make_shared<const Streams>(0);
  const Workspace workspace = Workspace::within(kCap);
  Counts counts;
  Launcher launcher(streams, workspace, counts);
  const auto pool = std::make_shared<StagingPool>(streams->driver, workspace.slot_bytes);
  for_seeds(5, [&](Dice& dice) {
    constexpr int kItems = 401;
    const Array stack = random_image(dice, {kItems, dice.between(1000, 3000)}, 1);
    const int64_t width = stack.shape()[1];
    std::vector<Item> items;
    for (int i = 0; i < kItems; ++i) {
      const Array row(DType::kUint8, {width}, {stack.memory(), stack.data<char>() + i * width});
      items.push_back(copying_item(row, dice.pick({0, 1, 2, 50})));
    }
    // kItems is prime, so any stride visits every item once.
    const int stride = dice.pick({1, 7});
    BatchStaging staging(pool, kItems);
    for (int i = 0; i < kItems; ++i) staging.add("x", items[i * stride % kItems].program.value());
    staging.finish();
    const auto staged = std::ranges::count_if(
        items, [](const Item& item) { return item.program->staging_block() != nullptr; });
    EXPECT_GT(staged, 32);
    EXPECT_LT(staged, kItems);

    const PendingGpuBatch batch{
        {{"x", {Kind::kArray, true, stack}}}, {{"x", items}}, [](auto&, auto&) {}};
    const BatchField actual = launch_batch(batch, streams, launcher)["x"];
    EXPECT_TRUE(same_bytes(actual.gpu->to_cpu(actual.array), stack));
  });
}

TEST(CudaLauncher, AConstantCrossesOnce) {
  Dice dice(0);
  const Array table = random_image(dice, {100, 100}, 1);
  const std::vector jobs(20, copying_item(table, 0, 7));
  const Together together = run_together(jobs);
  EXPECT_LT(together.bytes_to_gpu, 2 * table.size());
  EXPECT_TRUE(same_bytes(together.results.back(), table));
}

TEST(CudaKernels, PadAsTheCpuDoes) {
  for_seeds(60, [](Dice& dice) {
    const DType dtype = dice.pick({DType::kUint8, DType::kFloat16, DType::kFloat32, DType::kInt64});
    const Array values = cast(random_image(dice, dice.size(20), dice.between(1, 4)), dtype);
    const size_t channels = dice.pick({0, 2, 3});
    Shape shape = values.shape();
    for (size_t axis = 0; axis < 3; ++axis)
      shape[axis] += axis == channels ? 0 : dice.between(0, 3);
    Fill fill(dice.pick<size_t>({0, 1, channels < 3 ? static_cast<size_t>(shape[channels]) : 1}));
    for (double& value : fill) value = dice.between(0, 200);
    Item job = copying_item(values, 0);
    cuda::pad(job, shape, channels, fill);
    EXPECT_TRUE(same_bytes(run_alone(job), feedline::pad(values, shape, channels, fill)));
  });
}

TEST(CudaKernels, MixAndPasteAsTheReferenceDoes) {
  const auto streams = std::make_shared<const Streams>(0);
  Counts counts;
  Launcher launcher(streams, Workspace::within(16'000'000), counts);
  for_seeds(60, [&](Dice& dice) {
    const DType dtype =
        dice.pick({DType::kFloat16, DType::kBfloat16, DType::kFloat32, DType::kFloat64});
    const Array stack = cast(random_image(dice, {dice.between(1, 7), 900}, 3), dtype);
    const Partner partner = dice.pick({Partner::kPrevious, Partner::kMirror});
    const auto share = static_cast<float>(dice.between(0, 1000)) / 1000;
    const auto mix = [&](Batch& batch, Backend& backend) {
      backend.paste(batch["x"].array, partner, {5, 21, 4, 30, 2, 1000});
      backend.mix(batch["x"].array, partner, share, 1 - share);
    };
    Batch batch{{"x", {Kind::kImage, true, stack}}};
    const BatchField actual = launch_batch({batch, {}, mix}, streams, launcher)["x"];
    reference::ReferenceBackend plain;
    mix(batch, plain);
    EXPECT_TRUE(same_bytes(actual.gpu->to_cpu(actual.array), stack));
  });
}

TEST(CudaKernels, HalvesRoundAsOnTheCpu) {
  for (const DType dtype : {DType::kFloat16, DType::kBfloat16}) {
    for (uint16_t bits = 0; bits < 0xFFFF; ++bits) {
      const double value = load_element(&bits, dtype, 0);
      if (std::isnan(value)) continue;
      ASSERT_EQ(dtype == DType::kFloat16 ? Float16::value(bits) : Bfloat16::value(bits), value);
      const uint16_t next = bits + 1;
      const double tie = (value + load_element(&next, dtype, 0)) / 2;
      for (const double near : {value, 2 * value, tie, tie * (1 + 1e-15), tie * (1 - 1e-15)}) {
        uint16_t expected = 0;

        store_element(&expected, dtype, 0, near);
        const uint16_t actual =
            dtype == DType::kFloat16 ? Float16::nearest(near) : Bfloat16::nearest(near);
        ASSERT_EQ(actual, expected) << near;
      }
    }
  }
}

}  // namespace
}  // namespace feedline::test
