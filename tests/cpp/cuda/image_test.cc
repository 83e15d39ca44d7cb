// Compares the image kernels and their lowering with the reference back end.

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "core/element.h"
#include "executors/cuda/host/lowering/lower.h"
#include "gpu_programs.h"
#include "plan/plan.h"
#include "random_primitives.h"
#include "store/index_store.h"

namespace feedline::test {
namespace {

using cuda::Item;

class NoCpu final : public Backend {
  void run(const Chain& /*chain*/, const Array& /*out*/) override { FAIL(); }
  void run(const audio::Chain& /*chain*/, const Array& /*out*/) override { FAIL(); }
  void mix(const Array& /*stack*/, Partner /*partner*/, float /*own*/, float /*other*/) override {}
  void paste(const Array& /*stack*/, Partner /*partner*/, const Patch& /*patch*/) override {}
};

/// Returns an item whose values are the reference back end's result.
Item item_of(const Chain& chain, std::optional<cuda::Lowered> lowered) {
  reference::ReferenceBackend plain;
  Item item{run(plain, chain), std::nullopt};
  if (lowered) item.program = std::move(lowered->program);
  return item;
}

Item item_of(const Chain& chain) {
  NoCpu cpu;
  return item_of(chain, cuda::lower(chain, cpu, nullptr));
}

void expect_reference_bytes(const Chain& chain) {
  const Item item = item_of(chain);
  EXPECT_TRUE(same_bytes(run_alone(item), item.values)) << describe_plan(chain);
}

Together expect_reference_bytes(const std::vector<Item>& items) {
  Together together = run_together(items, 2'000'000'000);
  for (size_t i = 0; i < items.size(); ++i) {
    EXPECT_TRUE(same_bytes(together.results[i], items[i].values)) << "item " << i;
  }
  return together;
}

size_t passes_of(const Item& item) { return item.program ? item.program->passes().size() : 0; }

bool sums_floats(const Chain& chain) {
  return std::ranges::any_of(chain.steps(), [](const Step& step) {
    const auto* blend = std::get_if<Blend>(&step.primitive);
    return blend != nullptr && blend->base == Blend::Base::kMeanGray &&
           step.input.dtype != DType::kUint8 && step.input.dtype != DType::kUint16;
  });
}

Chain in_any_layout(Dice& dice, const Array& image) {
  const Shape& shape = image.shape();
  const Array planes(image.dtype(), {shape[2], shape[0], shape[1]}, image.memory());
  Chain chain = dice.one_in(2) ? Chain(image, Layout::kHWC) : Chain(planes, Layout::kCHW);
  chain.set_layout(dice.pick({Layout::kHWC, Layout::kCHW}));
  return chain;
}

Chain random_chain(Dice& dice) {
  const DType dtype = dice.one_in(8) ? DType::kUint16 : DType::kUint8;
  const Array image = random_image(dice, dice.size(90), dice.pick({1, 2, 3, 3, 3, 4, 7}), dtype);
  const Chain start = in_any_layout(dice, image);
  for (;;) {
    Chain chain = start;
    for (int steps = dice.between(0, 6); steps > 0; --steps) append_random_primitive(dice, chain);
    if (!sums_floats(chain)) return chain;
  }
}

DType random_dtype(Dice& dice) {
  return static_cast<DType>(dice.between(0, static_cast<int>(DType::kFloat64)));
}

/// Integers use all their bits. Floats are finite, and of either sign and many sizes.
Array random_numbers(Dice& dice, Size size, int channels, DType dtype) {
  Array image = make_image(size, channels, dtype);
  const int top = dtype == DType::kBool ? 1 : 255;
  std::generate_n(image.data<uint8_t>(), image.byte_size(),
                  [&] { return dice.pick({0, top, dice.between(0, top)}); });
  for (int64_t i = 0; is_float(dtype) && i < image.size(); ++i) {
    const double value = std::ldexp(dice.between(-999, 999), dice.between(-24, 2));
    store_element(image.data(), dtype, i, dice.one_in(9) ? 0 * value : value);
  }
  return image;
}

Chain training_tail(Dice& dice, DType dtype, Layout layout) {
  Chain chain = random_pixels(dice, {dice.between(100, 600), dice.between(100, 600)}, 3);
  const auto [height, width] = chain.type().size;
  chain.append(Copy{{{dice.between(0, 40), height - 9}, {dice.between(0, 40), width - 9}}});
  chain.append(Resample{{224, 224}});
  chain.append(Copy{.region = Rect::of({224, 224}), .flip_x = dice.one_in(2)});
  if (dtype != DType::kUint8) {
    chain.append(Convert{dtype});
    chain.append(Normalize{{0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}});
  }
  chain.set_layout(layout);
  return chain;
}

TEST(CudaImages, RandomChainsMatchTheReference) {
  for_seeds(1000, [](Dice& dice) { expect_reference_bytes(random_chain(dice)); });
}

TEST(CudaImages, RandomChainsShareLaunches) {
  for_seeds(3, [](Dice& dice) {
    std::vector<Item> items(80);
    size_t passes = 0;
    for (Item& item : items) passes += passes_of(item = item_of(random_chain(dice)));
    EXPECT_LT(expect_reference_bytes(items).launches, passes / 2);
  });
}

TEST(CudaImages, AugmentationsOfBytesMatchTheReferenceInAnyWindow) {
  for_seeds(700, [](Dice& dice) {
    Chain chain = random_pixels(dice, dice.size(80), dice.pick({1, 2, 3, 3, 3, 4, 5}));
    for (int steps = dice.between(1, 2); steps > 0; --steps) {
      chain.append(random_augmentation(dice, chain.type()));
    }
    if (dice.one_in(2)) chain.append(Copy{dice.window(chain.type().size), dice.one_in(2)});
    if (dice.one_in(3)) chain.append(Convert{random_dtype(dice), dice.one_in(2)});
    expect_reference_bytes(chain);
  });
}

TEST(CudaImages, EveryPrimitiveMatchesTheReferenceOnEveryType) {
  for_seeds(1500, [](Dice& dice) {
    const DType dtype = random_dtype(dice);
    Chain chain =
        in_any_layout(dice, random_numbers(dice, dice.size(24), dice.pick({1, 3, 3, 5}), dtype));
    if (dice.one_in(3)) {
      append_random_primitive(dice, chain);
    } else {
      chain.append(random_augmentation(dice, chain.type()));
    }
    if (dice.one_in(2)) chain.append(Copy{dice.window(chain.type().size)});
    if (!sums_floats(chain)) expect_reference_bytes(chain);
  });
}

TEST(CudaImages, EveryTypeConvertsToEveryOther) {
  Dice dice(0);
  constexpr int kTypes = static_cast<int>(DType::kFloat64) + 1;
  for (int pair = 0; pair < kTypes * kTypes; ++pair) {
    for (const bool keep_white : {false, true}) {
      const auto from = static_cast<DType>(pair / kTypes);
      const auto to = static_cast<DType>(pair % kTypes);
      SCOPED_TRACE(testing::Message() << dtype_name(from) << " to " << dtype_name(to));
      Chain chain(random_numbers(dice, {9, 20}, 1, from), Layout::kHWC);
      chain.append(Convert{to, keep_white});
      expect_reference_bytes(chain);
    }
  }
}

TEST(CudaImages, ResizesAtEveryScale) {
  for_seeds(500, [](Dice& dice) {
    const int out = dice.side(150);
    const int in = std::max(out * dice.between(1, dice.pick({30, 60, 160, 2000})) / 10, 1);
    const bool across = dice.one_in(3);
    const auto oriented = [&](int length) { return across ? Size{2, length} : Size{length, 2}; };
    Chain chain = random_pixels(dice, oriented(in), dice.pick({1, 3}));
    Resample resample =
        dice.one_in(3) ? Resample{oriented(out)} : random_resample(dice, oriented(out));
    if (dice.one_in(5)) {
      resample.trim_y = resample.trim_x = {dice.between(0, 4) / 10.0, dice.between(0, 4) / 10.0};
    }
    chain.append(resample);
    if (dice.one_in(3)) chain.append(Copy{dice.window(chain.type().size)});
    expect_reference_bytes(chain);
  });
}

TEST(CudaImages, TheTrainingTailIsOnePassAndOneLaunch) {
  Dice dice(0);
  std::vector<Item> items;
  for (int i = 0; i < 4; ++i) {
    items.push_back(item_of(training_tail(dice, DType::kFloat32, Layout::kCHW)));
    items.push_back(item_of(training_tail(dice, DType::kFloat16, Layout::kCHW)));
    items.push_back(item_of(training_tail(dice, DType::kUint8, Layout::kHWC)));
  }
  for (const Item& item : items) EXPECT_EQ(passes_of(item), 1);
  EXPECT_EQ(expect_reference_bytes(items).launches, 1);
}

TEST(CudaImages, ErasingAfterNormalizingIsOneMorePass) {
  for_seeds(40, [](Dice& dice) {
    Chain chain = random_pixels(dice, dice.size(80), 3);
    chain.append(Convert{dice.pick({DType::kFloat16, DType::kBfloat16, DType::kFloat32})});
    chain.append(random_normalize(dice, 3));
    chain.append(random_erase(dice, chain.type()));
    EXPECT_EQ(passes_of(item_of(chain)), 2);
    expect_reference_bytes(chain);
  });
}

TEST(CudaImages, OnlyTheWindowAndOneTableCross) {
  Dice dice(0);
  std::vector<Item> items(10);
  for (Item& item : items) {
    Chain chain = random_pixels(dice, {200, 300}, 3);
    chain.append(Resample{{100, 150}});
    chain.append(Convert{});
    chain.append(Normalize{{0.5F, 0.4F, 0.3F}, {1, 2, 3}});
    chain.append(Copy{.region = Rect::at(10, 20, {31, 39}), .flip_x = true});
    item = item_of(chain);
  }
  // Halving by a triangle reaches one pixel further on each side.
  constexpr int kPixelsAndTable = 10 * 64 * 80 * 3 + 3 * 256 * 4;
  constexpr int kJobs = 10 * 256;
  const int64_t crossed = expect_reference_bytes(items).bytes_to_gpu;
  EXPECT_GE(crossed, kPixelsAndTable);
  EXPECT_LE(crossed, kPixelsAndTable + kJobs);
}

TEST(CudaImages, AStackOfMasksIsOnePass) {
  Dice dice(0);
  for (const Filter filter : {Filter::kNearest, Filter::kBilinear}) {
    Chain chain(random_image(dice, {301, 20}, 30), Layout::kCHW);
    chain.append(Resample{{33, 40}, filter});
    chain.append(Copy{.region = Rect::at(1, 2, {30, 35}), .flip_x = true});
    chain.append(Convert{DType::kInt64, false});
    EXPECT_EQ(passes_of(item_of(chain)), 1);
    expect_reference_bytes(chain);
  }
}

TEST(CudaImages, NormalizesMoreChannelsThanATableTakes) {
  Dice dice(0);
  Chain chain = random_pixels(dice, {5, 7}, 300);
  chain.append(Convert{});
  chain.append(random_normalize(dice, 300));
  chain.append(Transpose{});
  expect_reference_bytes(chain);
}

TEST(CudaImages, FilesMatchTheReferenceBeforeAndAfterTheyAreIndexed) {
  const TemporaryFolder folder;
  const auto indexes = std::make_shared<IndexStore>(IndexStore::Location{folder.path(), 1 << 20});
  cpu::CpuBackend cpu(indexes);
  int decoded_on_gpu = 0;
  for_seeds(150, [&](Dice& dice) {
    const Array file = jpeg::encode(random_image(dice, dice.size(90), dice.pick({1, 3})),
                                    random_jpeg_options(dice));
    Chain chain(file, read_image_header(file.bytes()), dice.pick({1, 3, 3, 4}),
                dice.one_in(10) ? DType::kUint16 : DType::kUint8);
    if (dice.one_in(3)) chain.allow_dct_scaling();
    if (dice.one_in(4)) chain.append(random_erase(dice, chain.type()));
    for (int steps = dice.between(0, 3); steps > 0; --steps) append_random_primitive(dice, chain);
    if (sums_floats(chain)) return;
    for (IndexStore* store : {static_cast<IndexStore*>(nullptr), indexes.get()}) {
      const auto lowered = cuda::lower(chain, cpu, store);
      decoded_on_gpu += lowered && !lowered->fell_back ? 1 : 0;
      const Item item = item_of(chain, lowered);
      EXPECT_TRUE(same_bytes(run_alone(item), item.values)) << describe_plan(chain);
    }
  });
  EXPECT_GT(decoded_on_gpu, 10);
}

TEST(CudaImages, TheCpuDecodesOnlyTheWindowOfAProgressiveFile) {
  Dice dice(0);
  const Array file = jpeg::encode(random_image(dice, {200, 200}, 3), {.progressive = true});
  Chain chain(file, read_image_header(file.bytes()), 3, DType::kUint8);
  chain.append(Copy{Rect::at(50, 60, {20, 30})});
  cpu::CpuBackend cpu;
  const auto lowered = cuda::lower(chain, cpu, nullptr);
  EXPECT_TRUE(lowered && lowered->fell_back);
  EXPECT_LE(expect_reference_bytes({item_of(chain, lowered)}).bytes_to_gpu, 20 * 30 * 3 + 256);
}

TEST(CudaImages, ADamagedFileFailsWhateverTheWindow) {
  Dice dice(0);
  const Array whole = jpeg::encode(random_image(dice, {200, 200}, 3), {});
  const Array file = Array::from_bytes({whole.data<char>(), whole.byte_size() * 3 / 4});
  Chain chain(file, read_image_header(file.bytes()), 3, DType::kUint8);
  chain.append(Copy{Rect::of({8, 8})});
  cpu::CpuBackend cpu;
  EXPECT_THROW(cuda::lower(chain, cpu, nullptr), DataError);
}

TEST(CudaImages, WhatIsLeftToTheCpuIsNotDecodedFirst) {
  Dice dice(0);
  const Array file = jpeg::encode(random_image(dice, {20, 20}, 3), {});
  Chain contrast(file, read_image_header(file.bytes()), 3, DType::kUint8);
  Chain huge = contrast;
  contrast.append(Convert{});
  contrast.append(Blend{Blend::Base::kMeanGray, 1000});
  huge.append(Resample{{1 << 15, 1 << 15}});
  NoCpu cpu;
  EXPECT_FALSE(cuda::lower(contrast, cpu, nullptr));
  EXPECT_FALSE(cuda::lower(huge, cpu, nullptr));
}

}  // namespace
}  // namespace feedline::test
