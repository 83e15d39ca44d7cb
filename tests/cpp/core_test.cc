#include <cmath>
#include <numbers>

#include "core/element.h"
#include "core/memory.h"
#include "core/portable_math.h"
#include "feedline/value.h"
#include "support.h"

namespace feedline::test {
namespace {

TEST(Random, IsPhilox) {
  // Random123's known answer for Philox4x64-10 with a zero key and counter.
  Random random(0, 0, 0, 0);
  EXPECT_EQ(random.bits(), 0x16554d9eca36314cU);
  EXPECT_EQ(random.bits(), 0xdb20fe9d672d0fdcU);
}

TEST(PortableMath, AgreesWithTheCLibrary) {
  for (int i = -500; i <= 500; ++i) {
    const double x = i / 61.0;
    EXPECT_NEAR(portable::exp(x) / std::exp(x), 1, 1e-14) << x;
    EXPECT_NEAR(portable::log(std::exp(x)), x, 1e-14) << x;
    EXPECT_NEAR(portable::sin_pi(x), std::sin(std::numbers::pi * x), 1e-14) << x;
    EXPECT_EQ(portable::round_even(i / 4.0), std::nearbyint(i / 4.0)) << i;
  }
}

TEST(Element, HalfFloatsRoundToNearestEven) {
  for (const DType dtype : {DType::kFloat16, DType::kBfloat16}) {
    const auto value_of = [&](uint16_t bits) { return load_element(&bits, dtype, 0); };
    const auto bits_of = [&](double value) {
      uint16_t bits = 0;
      store_element(&bits, dtype, 0, value);
      return bits;
    };
    uint16_t bits = 0;
    for (; std::isfinite(value_of(bits + 1)); ++bits) {
      ASSERT_EQ(bits_of(value_of(bits)), bits);
      ASSERT_EQ(bits_of(-value_of(bits)), bits | 0x8000);
      ASSERT_EQ(bits_of((value_of(bits) + value_of(bits + 1)) / 2), bits + bits % 2);
    }
    EXPECT_EQ(value_of(bits), dtype == DType::kFloat16 ? 65504 : 0x1.FEp127);
    EXPECT_TRUE(std::isinf(value_of(bits_of(1e39))));
    EXPECT_TRUE(std::isnan(value_of(bits_of(NAN))));
  }
}

TEST(Value, SurvivesJson) {
  const std::string json = R"({"b":[1,-2.5,true,null,"é\n"],"a":{"big":9007199254740993}})";
  EXPECT_EQ(Value::parse(json).to_json(), json);
  EXPECT_THROW(Value::parse("{\"a\": "), ConfigError);
  EXPECT_THROW(Value::parse(std::string(1000, '[') + std::string(1000, ']')), ConfigError);
  EXPECT_THROW(Value("text").as_int(), ConfigError);
}

TEST(BufferPool, ReusesABufferOnlyAfterItsLastHolder) {
  auto pool = std::make_shared<BufferPool>();
  auto first = pool->acquire(1000);
  const void* address = first.get();
  auto holder = first;
  first.reset();
  const auto second = pool->acquire(1000);
  EXPECT_NE(second.get(), address);
  holder.reset();
  const auto third = pool->acquire(1000);
  EXPECT_EQ(third.get(), address);
  pool.reset();
  std::fill_n(static_cast<char*>(third.get()), 1000, 1);  // It outlives the pool.
}

TEST(BufferPool, KeepsALargeSpareThatCanStandInForASmallerOne) {
  int allocations = 0;
  const auto pool = std::make_shared<BufferPool>(2, [&](size_t bytes) {
    ++allocations;
    return allocate(bytes);
  });
  std::array held{pool->acquire(1500), pool->acquire(1000), pool->acquire(1100)};
  for (auto& buffer : held) buffer.reset();
  pool->acquire(1500);
  EXPECT_EQ(allocations, 3);
}

TEST(BufferPool, LeavesRoomForLargerBatchesOnceTheirSizesDiffer) {
  constexpr size_t kMegabyte = 1 << 20;
  const auto pool = std::make_shared<BufferPool>();
  const std::shared_ptr<void> first = pool->acquire(30 * kMegabyte);
  *static_cast<char*>(pool->acquire(33 * kMegabyte).get()) = 7;
  const std::shared_ptr<void> larger = pool->acquire(40 * kMegabyte);
  EXPECT_EQ(*static_cast<char*>(larger.get()), 7);
  static_cast<char*>(larger.get())[40 * kMegabyte - 1] = 1;
}

TEST(BufferPool, KeepsNoMoreSparesAfterAShortBatch) {
  constexpr size_t kBytes = 40 << 20;
  const auto pool = std::make_shared<BufferPool>(1);
  std::array batches{pool->acquire(kBytes), pool->acquire(kBytes), pool->acquire(kBytes / 2)};
  for (const auto& batch : batches) *static_cast<char*>(batch.get()) = 7;
  batches[0] = batches[1] = nullptr;
  // A buffer of this size that is not a spare is newly mapped, and so starts as zeros.
  const std::array again{pool->acquire(kBytes), pool->acquire(kBytes)};
  EXPECT_EQ(*static_cast<char*>(again[0].get()), 7);
  EXPECT_EQ(*static_cast<char*>(again[1].get()), 0);
}

TEST(BufferPool, TakesTheSmallestSpareThatFitsAndDropsOldOnes) {
  std::vector<size_t> allocated;
  const auto pool = std::make_shared<BufferPool>(3, [&](size_t bytes) {
    allocated.push_back(bytes);
    return allocate(bytes);
  });
  const void* middle = nullptr;
  {
    const std::array held{pool->acquire(1000), pool->acquire(1500), pool->acquire(2000)};
    middle = held[1].get();
  }
  pool->drop_spares(std::chrono::hours(1));
  EXPECT_EQ(pool->acquire(1001).get(), middle);
  pool->acquire(400);  // Every spare is over twice as large.
  pool->drop_spares(std::chrono::hours(-1));
  pool->acquire(1500);
  EXPECT_EQ(allocated, (std::vector<size_t>{1000, 1500, 2000, 400, 1500}));
}

}  // namespace
}  // namespace feedline::test
