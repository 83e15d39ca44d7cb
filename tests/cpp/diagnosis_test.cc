// What the profiler asks of the engine.

#include <thread>

#include "feedline/feedline.h"
#include "io/cold_reads.h"
#include "loader/engine.h"
#include "profiling/probe.h"
#include "support.h"

namespace feedline::test {
namespace {

class Diagnosis : public testing::Test {
 protected:
  Diagnosis() {
    setenv("FEEDLINE_CACHE_DIR", cache_.path().c_str(), 1);
    Dice dice(0);
    for (const char* name : {"a/0.jpg", "a/1.jpg", "a/2.jpg", "a/3.jpg", "a/4.jpg"}) {
      photos_.write(name, jpeg::encode(random_image(dice, {40, 50}, 3), {}));
    }
  }

  static Batch next(Engine& engine, const IteratorHandle& pass) {
    while (true) {
      if (Engine::Poll poll = engine.poll_next(pass); poll.ready) {
        return std::move(poll.batch).value_or(Batch());
      }
    }
  }

  TemporaryFolder cache_;
  TemporaryFolder photos_;
  const std::vector<Op> ops_{Op("DecodeImage"), Op("RandomCrop", {{"size", 10}}), Op("ToTensor")};
};

TEST_F(Diagnosis, TheProbeGivesEachCutsBytesAndPassesOverBadSamples) {
  photos_.write("a/bad.jpg", "no image");
  const SourcePtr source = image_folder(photos_.path(), {.labeled = false});
  const Value found = probe(source, ops_, std::vector<int64_t>{5, 0, 1}, 60);
  const List& cuts = found["cuts"].as_list();
  ASSERT_EQ(cuts.size(), 4);
  EXPECT_EQ(cuts[1]["bytes"].as_number(), 40 * 50 * 3);
  EXPECT_EQ(cuts[2]["bytes"].as_number(), 10 * 10 * 3);
  EXPECT_EQ(cuts[3]["bytes"].as_number(), 10 * 10 * 3 * 4);
  EXPECT_EQ(found["samples"].as_list().size(), 2);
  EXPECT_EQ(found["worth_keeping"].as_int(), 1);
  EXPECT_EQ(found["ray_cut"].as_int(), 2);
  EXPECT_THROW(probe(source, ops_, std::vector<int64_t>{5}, 60), DataError);
}

TEST_F(Diagnosis, RestingRecordingAndColdReadsChangeNoBatch) {
  const Settings settings{.batch_size = 2, .shuffle = true, .seed = 0, .threads = 3};
  Engine plain(image_folder(photos_.path()), ops_, settings);
  Engine watched(image_folder(photos_.path()), ops_, settings);
  const std::vector<std::vector<int64_t>> foreseen = watched.first_batches(9);
  ASSERT_EQ(foreseen.size(), 3);
  watched.busy_time().record(7);
  set_cold_reads(true);
  const IteratorHandle plain_pass = plain.begin_iteration();
  const IteratorHandle watched_pass = watched.begin_iteration();
  for (const std::vector<int64_t>& indices : foreseen) {
    Batch batch = next(watched, watched_pass);
    const Array& index = batch["index"].array;
    EXPECT_EQ(std::vector(index.data<int64_t>(), index.data<int64_t>() + index.size()), indices);
    EXPECT_TRUE(same_bytes(batch["image"].array, next(plain, plain_pass)["image"].array));
    watched.drop_prefetched();
    while (!watched.is_idle()) std::this_thread::yield();
  }
  set_cold_reads(false);
  EXPECT_EQ(watched.busy_time().take_spans().size(), 7);
}

}  // namespace
}  // namespace feedline::test
