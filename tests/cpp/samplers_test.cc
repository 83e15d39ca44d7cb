#include <algorithm>
#include <numeric>

#include "feedline/feedline.h"
#include "order/order.h"
#include "order/samplers/per_sample.h"
#include "support.h"

namespace feedline::test {
namespace {

// Sample i has the length i % 10 + 1, and one in ten has the label 1.
class Clips final : public Source {
 public:
  explicit Clips(int64_t size) : size_(size) {}
  int64_t size() const override { return size_; }
  Sample read(int64_t index) const override {
    return {{"length", {Kind::kArray, Array::scalar(index % 10 + 1)}}};
  }
  Value cell(std::string_view column, int64_t index) const override {
    return column == "length" ? index % 10 + 1 : static_cast<int64_t>(index % 10 == 0);
  }

 private:
  int64_t size_;
};

std::span<const int64_t> numbers_in(const Batch& batch, std::string_view field) {
  const Array& array = batch[field].array;
  return {array.data<int64_t>(), static_cast<size_t>(array.size())};
}

TEST(Samplers, WeightedBalancesAColumn) {
  Loader loader(std::make_shared<Clips>(2000), {},
                {.batch_size = 50, .sampler_object = Sampler("Weighted", {{"balance", "label"}})});
  int64_t rare = 0;
  for (const Batch& batch : loader) rare += std::ranges::count(numbers_in(batch, "length"), 1);
  EXPECT_NEAR(rare, 1000, 80);
}

TEST(Samplers, BucketsKeepToTheirBudgetOnManyThreads) {
  const Sampler sampler("Buckets", {{"by", "length"}, {"num_buckets", 10}, {"budget", 20}});
  Loader loader(std::make_shared<Clips>(500), {},
                {.batch_size = 8, .sampler_object = sampler, .last = Last::kPad, .threads = 4});
  int64_t steps = 0;
  for (const Batch& batch : loader) {
    const auto lengths = numbers_in(batch, "length");
    EXPECT_EQ(std::ranges::count(lengths, lengths[0]), std::min<int64_t>(20 / lengths[0], 8));
    ++steps;
  }
  EXPECT_EQ(steps, loader.size());
}

TEST(Samplers, AnArrayAndAListAreTheSameArgument) {
  const Array weights(DType::kInt32, {3});
  std::iota(weights.data<int32_t>(), weights.data<int32_t>() + 3, 0);
  const Sampler sampler("Weighted", {{"num_samples", 9}}, {{"weights", weights}});
  EXPECT_EQ(sampler.spec().to_json(), R"({"type":"Weighted","num_samples":9,"weights":[0,1,2]})");
  const auto fingerprint = [](const Sampler& each) {
    return each.implementation().fit(Clips(3)).fingerprint;
  };
  EXPECT_EQ(fingerprint(sampler), fingerprint(sampler_from_spec(sampler.spec())));
  EXPECT_THROW(Sampler("Weighted", {}, {{"weight", weights}}), ConfigError);
  EXPECT_THROW(Sampler("RepeatedAugmentation", {}, {{"num_repeats", weights}}), ConfigError);
  EXPECT_THROW(Loader(std::make_shared<Clips>(3), {},
                      {.batch_size = 1, .sampler = {{0}}, .sampler_object = sampler}),
               ConfigError);
}

TEST(Samplers, DrawingALongOrderCanBeInterrupted) {
  const Sampler sampler("Weighted", {{"weights", "length"}, {"replacement", false}});
  Loader loader(std::make_shared<Clips>(200'000), {}, {.batch_size = 1, .sampler_object = sampler});
  {
    int checks = 0;
    const InterruptScope scope([&] {
      if (++checks == 10) throw std::domain_error("stop");
    });
    EXPECT_THROW(loader.peek(), std::domain_error);
  }
  EXPECT_TRUE(loader.peek());
}

TEST(Samplers, BlocksGiveEverySampleOnceAtAnySize) {
  for (int seed = 0; seed < 1000; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int partitions = dice.between(1, 4);
    const Sampler sampler("Blocks", {{"block_size", dice.between(1, 30)},
                                     {"window", partitions * dice.between(1, 12)},
                                     {"partitions", partitions}});
    std::vector<int> delivered(dice.between(0, 150));
    const Order order(sampler.implementation().fit(Clips(std::ssize(delivered))), seed, 0);
    for (int64_t position = 0; position < order.size(); ++position) ++delivered.at(order[position]);
    EXPECT_EQ(std::ranges::count(delivered, 1), std::ssize(delivered));
  }
}

Order random_buckets(Dice& dice, bool mixed) {
  FittedSampler sampling{.order = [](int64_t, int64_t) { return SampleAt(); },
                         .batching = {.mixed = mixed}};
  for (int i = dice.between(1, 5); i > 0; --i) {
    const int size = dice.between(1, 20);
    sampling.batching.buckets.push_back({{sampling.size, size}, dice.between(1, 9)});
    sampling.size += size;
  }
  return {sampling, dice.between(0, 1000), 0};
}

// Counts each position of one epoch in `delivered`, and returns the padding of all ranks.
int64_t run_all_ranks(Sharding sharding, const Order& order, int64_t epoch,
                      std::vector<int>& delivered) {
  int64_t padding = 0;
  for (int& rank = sharding.world.rank; rank < sharding.world.size; ++rank) {
    int64_t steps = 0;
    for (Progress progress(epoch); progress.epoch == epoch; ++steps) {
      const std::optional<BatchSlice> slice = sharding.slice_at(progress, order);
      if (!slice) break;
      for (int64_t i = 0; i < slice->samples; ++i) ++delivered.at(slice->first_position + i);
      EXPECT_GE(slice->samples + slice->padding,
                sharding.last == Last::kPartial ? 1 : slice->full_size);
      padding += slice->padding;
      progress = slice->after;
    }
    EXPECT_EQ(steps, sharding.steps(order));
  }
  return padding;
}

TEST(BucketSteps, PadOnlyWhereTheyForeseeIt) {
  for (int seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Order order = random_buckets(dice, dice.one_in(2));
    const Sharding sharding{
        dice.between(1, 7), dice.pick({Last::kPartial, Last::kPad}), {0, dice.between(1, 6)}};
    std::vector<int> delivered(order.size());
    EXPECT_EQ(run_all_ranks(sharding, order, 0, delivered) > 0, sharding.pads({}, order));
    EXPECT_EQ(std::ranges::count(delivered, 1), order.size());
  }
}

TEST(BucketSteps, DropNoPositionInFourEpochsRunning) {
  for (int seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Order order = random_buckets(dice, false);
    const Sharding sharding{dice.between(1, 7), Last::kDrop, {0, dice.between(1, 6)}};
    if (sharding.steps(order) == 0) continue;
    std::vector<int> delivered(order.size());
    for (int epoch = seed; epoch < seed + 4; ++epoch) {
      run_all_ranks(sharding, order, epoch, delivered);
    }
    EXPECT_EQ(std::ranges::count(delivered, 0), 0);
  }
}

TEST(BucketSteps, DeliverEachPositionOnceThoughEveryStepHasOtherSettings) {
  for (int seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Order order = random_buckets(dice, dice.one_in(2));
    std::vector<int> delivered(order.size());
    for (Progress progress; progress.epoch == 0;) {
      Sharding sharding{
          dice.between(1, 7), dice.pick({Last::kPartial, Last::kPad}), {0, dice.between(1, 4)}};
      const Progress after = sharding.slice_at(progress, order).value_or(BatchSlice()).after;
      ASSERT_NE(after, Progress());
      for (int& rank = sharding.world.rank; rank < sharding.world.size; ++rank) {
        const BatchSlice slice = sharding.slice_at(progress, order).value_or(BatchSlice());
        ASSERT_EQ(slice.after, after);
        EXPECT_GE(slice.samples + slice.padding, 1);
        EXPECT_LE(slice.samples + slice.padding, slice.full_size);
        for (int64_t at = slice.first_position; at < slice.first_position + slice.samples; ++at) {
          ++delivered.at(at);
          EXPECT_EQ(slice.wrap(at), at);
        }
      }
      progress = after;
    }
    EXPECT_EQ(std::ranges::count(delivered, 1), order.size());
  }
}

}  // namespace
}  // namespace feedline::test
