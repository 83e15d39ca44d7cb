#include <fmt/format.h>

#include <atomic>
#include <thread>

#include "core/threads/interrupt.h"
#include "core/threads/parallel.h"
#include "feedline/feedline.h"
#include "support.h"
#include "tar_file.h"

namespace feedline::test {
namespace {

// A tar file with one sample, whose label is `label`.
std::string shard_with(int label) { return tar_with("a.cls", fmt::format("{:04}", label)); }

void expect_labels_to_be_indices(const SourcePtr& source, int64_t count) {
  Loader loader(source, {}, {.batch_size = 16, .shuffle = true, .threads = 4});
  for (Batch& batch : loader) {
    EXPECT_TRUE(same_bytes(batch["label"].array, batch["index"].array));
    count -= batch["index"].array.size();
  }
  EXPECT_EQ(count, 0);
}

TEST(Sources, ThreadsShareMoreShardsThanStayOpen) {
  const TemporaryFolder folder;
  for (int i = 0; i < 600; ++i) folder.write(fmt::format("{}.tar", i), shard_with(i));
  WebDatasetOptions options;
  options.fields.set("label", {"cls"});
  expect_labels_to_be_indices(web_dataset({folder.path() + "/{0..599}.tar"}, options), 600);
}

TEST(Sources, FileListAndArrays) {
  const TemporaryFolder folder;
  folder.write("a.jpg", "bytes");
  folder.write("list.csv", "file;kind\na.jpg;cat\na.jpg;dog\n");
  expect_labels_to_be_indices(file_list(folder.path() + "/list.csv"), 2);

  const Array labels(DType::kInt64, {50});
  for (int i = 0; i < 50; ++i) labels.data<int64_t>()[i] = i;
  expect_labels_to_be_indices(arrays({{"label", labels}}), 50);
}

TEST(Sources, TFRecordGivesDeclaredFeatures) {
  const auto folder = shared_data("records/torchdata");
  if (folder.empty()) GTEST_SKIP() << "no test data";
  const Sample sample = tfrecord({folder / "sequence_example.tfrecord"},
                                 {.features = {{.name = "x_int", .shape = Shape{2, 5}},
                                               {.name = "words", .key = "x_byte_seq"}}})
                            ->read(0);
  EXPECT_EQ(sample["x_int"].array.shape(), (Shape{2, 5}));
  EXPECT_EQ(sample["words"].kind, Kind::kBytesList);
  EXPECT_EQ(unpack_strings(sample["words"].array).size(), 3U);
}

TEST(Sources, StringsThatWereNotPackedAreRefused) {
  const std::vector<std::string_view> strings{"a", "", std::string_view("\0b", 2)};
  const Array packed = pack_strings(strings);
  EXPECT_EQ(unpack_strings(packed), strings);
  EXPECT_THROW(unpack_strings(Array::from_bytes("ab")), DataError);
  EXPECT_THROW(unpack_strings(Array::from_bytes("abcdef")), DataError);
}

TEST(ParallelFor, TheFirstTaskInOrderFailsAndLaterOnesAreAbandoned) {
  std::atomic<int> started = 0;
  std::atomic<bool> abandoned = false;
  const auto task = [&](int64_t number) {
    ++started;
    while (number == 1 && started < 3) std::this_thread::yield();
    if (number == 1) throw DataError("sooner");
    while (number == 0 && !abandoned) std::this_thread::yield();
    if (number == 0) throw ConfigError("first in order");
    try {
      while (true) check_interrupt();
    } catch (...) {
      abandoned = true;
      throw;
    }
  };
  EXPECT_THROW(parallel_for(3, task), ConfigError);
}

}  // namespace
}  // namespace feedline::test
