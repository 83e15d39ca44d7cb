#include "backends/cpu/cpu_backend.h"
#include "chains.h"
#include "executors/pim/host/lowering/lower.h"
#include "random_primitives.h"

namespace feedline::test {
namespace {

using Programs = std::vector<std::string_view>;

Chain from_file(const Array& file, int channels = 3) {
  return {file, read_image_header(file.bytes()), channels, DType::kUint8};
}

Array noisy_jpeg(int seed, const jpeg::EncodeOptions& options = {.quality = 100}) {
  Dice dice(seed);
  const Array image = make_image({64, 96}, 3);
  std::generate_n(image.data<uint8_t>(), image.size(), [&] { return dice.between(0, 255); });
  return jpeg::encode(image, options);
}

pim::Task lowered_task(const Chain& chain, IndexStore* store = nullptr) {
  auto task = pim::lower(chain, Array(chain.type().dtype, chain.shape()), store);
  if (!task) throw Error("refused");
  return *task;
}

std::vector<uint8_t> input_of(const pim::Task& task, uint8_t stale) {
  std::vector<uint8_t> input(task.input_bytes, stale);
  task.write_input(input);
  return input;
}

TEST(PimLowering, WhatItTakesOfRandomChainsMatchesTheReference) {
  int several_passes = 0;
  for_seeds(400, [&](Dice& dice) {
    const Size size = dice.size(70);
    Chain chain = dice.one_in(3)
                      ? from_file(jpeg::encode(random_image(dice, size, dice.pick({1, 3})),
                                               random_jpeg_options(dice)),
                                  dice.between(1, 4))
                      : random_pixels(dice, size, dice.between(1, 5));
    for (int steps = dice.between(0, 5); steps > 0; --steps) append_random_primitive(dice, chain);
    const size_t passes = programs_of(chain).size();
    several_passes += passes > 1 ? 1 : 0;
    if (passes > 0) expect_reference_bytes_on_dpu(chain);
  });
  EXPECT_GE(several_passes, 50);
}

TEST(PimLowering, PredictsEachProgramsCyclesRoughly) {
  const Rect all = Rect::of({300, 400});
  for (const Primitive& primitive : std::vector<Primitive>{
           Copy{all}, Copy{all, false, true}, Copy{Rect::at(-5, -5, {310, 410})},
           Copy{Rect::at(-200, -300, {900, 1200})}, Transpose{}, Resample{{224, 224}},
           Resample{{600, 800}}, Resample{{100, 100}, Filter::kLanczos}, Convert{},
           Lookup{std::vector<uint8_t>(256)}}) {
    Dice dice(0);
    Chain chain = random_pixels(dice, all.size(), 3);
    chain.append(primitive);
    const pim::Task task = lowered_task(chain);
    const int64_t cycles = run_task(task, Engine::kSimulated).cycles;
    EXPECT_NEAR(task.passes[0].predicted_cycles, cycles, cycles / 3.0) << describe_plan(chain);
  }
}

TEST(PimLowering, SendsOnlyTheWindowThatIsNeeded) {
  Chain chain(make_image({400, 600}, 3), Layout::kHWC);
  chain.append(Copy{.region = Rect::at(50, 100, {10, 16}), .flip_x = true});
  EXPECT_EQ(lowered_task(chain).input_bytes, 10 * 16 * 3);
  EXPECT_FALSE(lowered_task(chain).resident_key);
}

TEST(PimLowering, AFilesInputIsTheSameForEveryCrop) {
  Chain crop = from_file(noisy_jpeg(0));
  crop.append(Copy{Rect::at(10, 20, {30, 30})});
  crop.append(Resample{{16, 16}});
  const pim::Task whole = lowered_task(from_file(noisy_jpeg(0)));
  ASSERT_TRUE(whole.resident_key);
  EXPECT_EQ(lowered_task(crop).resident_key, whole.resident_key);
  EXPECT_EQ(input_of(lowered_task(crop), 1), input_of(whole, 2));
  EXPECT_NE(lowered_task(from_file(noisy_jpeg(1))).resident_key, whole.resident_key);
}

TEST(PimLowering, SharesItsIndexesWithTheCpu) {
  const TemporaryFolder cache;
  const auto store = std::make_shared<IndexStore>(IndexStore::Location{cache.path(), 1 << 20});
  const Chain chain = from_file(noisy_jpeg(0));
  const pim::Task first = lowered_task(chain, store.get());
  EXPECT_EQ(input_of(lowered_task(chain, store.get()), 0), input_of(first, 0));
  cpu::CpuBackend fast(store);
  run(fast, chain);
  EXPECT_EQ(store->added(), 1);
  EXPECT_EQ(store->hits(), 2);
}

TEST(PimLowering, LeavesOtherFilesAndTypesToTheCpu) {
  const Array file = noisy_jpeg(0);
  EXPECT_EQ(programs_of(from_file(file)), Programs{"jpeg"});
  const Array truncated(DType::kUint8, {file.size() / 2}, file.memory());
  EXPECT_EQ(programs_of(from_file(truncated)), Programs{});
  EXPECT_EQ(programs_of(from_file(noisy_jpeg(0, {.progressive = true}))), Programs{});
  EXPECT_EQ(programs_of(from_file(file, 4)), Programs{});
  EXPECT_EQ(programs_of(from_file(Array::from_bytes("P5 1 1 255 x"))), Programs{});
  EXPECT_EQ(programs_of({make_image({4, 4}, 3, DType::kUint16), Layout::kHWC}), Programs{});

  Chain floats = from_file(file);
  floats.append(Convert{});
  EXPECT_EQ(programs_of(floats), (Programs{"jpeg", "table"}));
  floats.append(Resample{{8, 8}});
  EXPECT_EQ(programs_of(floats), Programs{});
}

}  // namespace
}  // namespace feedline::test
