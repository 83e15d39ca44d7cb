// A RemoteExecutor and its workers in one process, with a transport that loses some messages.

#include <atomic>
#include <thread>

#include "executors/remote/remote_worker.h"
#include "feedline/feedline.h"
#include "loader/engine.h"
#include "support.h"

namespace feedline::test {
namespace {

using namespace std::chrono_literals;

class RemoteExecutorTest : public testing::TestWithParam<bool> {
 protected:
  RemoteExecutorTest() { setenv("FEEDLINE_CACHE_DIR", cache_.path().c_str(), 1); }

  static std::string epoch_bytes(Engine& engine) {
    std::string bytes;
    for (const IteratorHandle pass = engine.begin_iteration(); !pass->is_exhausted;) {
      for (const auto& [name, field] : engine.poll_next(pass).batch.value_or(Batch())) {
        bytes.append(field.array.data<char>(), field.array.byte_size());
      }
    }
    return bytes;
  }

  TemporaryFolder cache_;
};

TEST_P(RemoteExecutorTest, LostAndLateRepliesChangeNothing) {
  Dice dice(0);
  const Array strip = random_image(dice, {200 * 12, 12}, 3);
  const SourcePtr source =
      arrays({{"image", Array(DType::kUint8, {200, 12, 12, 3}, strip.memory())}});
  const std::vector<Op> ops{Op("RandomResizedCrop", {{"size", 10}}), Op("ToTensor")};
  const std::vector<Op> placed{Op::on(Dict{{"type", "Ray"}, {"local", GetParam()}}, ops)};
  const Settings settings{
      .batch_size = 7, .shuffle = true, .seed = 3, .last = Last::kPad, .threads = 2};
  Engine plain(source, ops, settings);
  Engine engine(source, placed, settings);
  RemoteWorker worker(source, placed, settings);
  const std::shared_ptr<RemoteExecutor> executor = engine.remote_executor();
  for (const int id : {0, 1, 2}) executor->add_worker(id, {"node", mix_bits(id + 1), 4});
  executor->begin();

  std::atomic<int> answered = 0;
  const std::jthread transport([&] {
    std::vector<std::jthread> calls;
    while (const auto requests = executor->await_requests(20ms)) {
      for (const RemoteExecutor::Request& request : *requests) {
        if (request.number % 7 == 3)
          executor->add_worker(request.worker, {"again", mix_bits(request.worker + 1), 4});
        if (request.worker == 2 && request.number > 12) continue;  // It has fallen silent.
        calls.emplace_back([&, request] {
          executor->deliver(request.number, worker.answer(request.message));
          ++answered;
        });
        if (calls.size() > 16) calls.erase(calls.begin());
      }
    }
  });
  for (int epoch = 0; epoch < 3 || answered < 30; ++epoch) {
    EXPECT_TRUE(epoch_bytes(engine) == epoch_bytes(plain));
  }
  const Value stats = engine.statistics();
  EXPECT_GT(stats["remote_samples"].as_int(), 0);
  EXPECT_GT(stats["reissued"].as_int(), 0);

  for (const int id : {0, 1, 2}) executor->remove_worker(id);
  EXPECT_TRUE(epoch_bytes(engine) == epoch_bytes(plain));
  engine.close();
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutALocalShare, RemoteExecutorTest, testing::Bool());

TEST(WorkerBenefit, OnlySamplesThatCostMoreToReceiveBypassTheWorkers) {
  const Clock::time_point start;
  const Clock::time_point later = start + WorkerBenefit::kTrialInterval;
  WorkerBenefit costly;
  costly.note_reply(100, 15'000'000, 0.1);
  EXPECT_FALSE(costly.should_bypass(64, true, 0, start));

  WorkerBenefit cheap;
  cheap.note_reply(100, 15'000'000, 0.003);
  EXPECT_FALSE(cheap.should_bypass(64, false, 0, start));
  EXPECT_TRUE(cheap.should_bypass(64, true, 0, start));
  EXPECT_TRUE(cheap.should_bypass(64, false, 0, start));

  WorkerBenefit far_from_storage = cheap;
  EXPECT_FALSE(far_from_storage.should_bypass(64, true, 4, later));
  EXPECT_FALSE(far_from_storage.should_bypass(64, true, 4, later));

  EXPECT_FALSE(cheap.should_bypass(64, true, 0, later));
  EXPECT_TRUE(cheap.should_bypass(64, true, 0, later));
  cheap.note_reply(64, 10'000'000, 0.1);
  EXPECT_FALSE(cheap.should_bypass(64, true, 0, later));
}

TEST(RemoteExecutorWithoutPython, ALoaderRefusesIt) {
  const SourcePtr source = arrays({{"x", Array::from_bytes("abc")}});
  EXPECT_THROW(Loader(source, {Op::on(Dict{{"type", "Ray"}}, {})}, {.batch_size = 1}), ConfigError);
}

}  // namespace
}  // namespace feedline::test
