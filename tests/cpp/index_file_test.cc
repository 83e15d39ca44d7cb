#include "store/index_file.h"

#include <filesystem>
#include <fstream>
#include <thread>

#include "store/index_copier.h"
#include "store/index_file_writer.h"
#include "store/index_store.h"
#include "support.h"

namespace feedline::test {
namespace {

IndexKey numbered_key(int number) {
  return IndexStore::key_of({reinterpret_cast<const uint8_t*>(&number), sizeof number});
}

// Some entries are empty.
std::vector<uint8_t> numbered_entry(int number) {
  std::vector<uint8_t> entry(number % 23);
  std::ranges::fill(entry, number / 23);
  return entry;
}

template <typename Store>
int count_found(Store& store, int begin, int end) {
  int count = 0;
  for (int number = begin; number < end; ++number) {
    std::vector<uint8_t> found(numbered_entry(number).size());
    if (!store.find(numbered_key(number), found)) continue;
    EXPECT_EQ(found, numbered_entry(number));
    ++count;
  }
  return count;
}

void add_numbered(IndexFileWriter& writer, int begin, int end) {
  for (int number = begin; number < end; ++number) {
    writer.add(numbered_key(number), numbered_entry(number));
  }
}

std::string write_numbered(const std::string& path, int begin, int end) {
  IndexFileWriter writer(path, 1000);
  add_numbered(writer, begin, end);
  EXPECT_EQ(writer.finish(), end - begin);
  return path;
}

// With FEEDLINE_TEST_EFFORT=140, that is 14 million.
TEST(IndexFile, FindsEachOfManyEntriesAndNoOther) {
  const int count = 100000 * effort();
  const TemporaryFolder folder;
  IndexFileWriter writer(folder.path() + "/index");
  std::thread other(add_numbered, std::ref(writer), 0, count / 2 + 10);
  add_numbered(writer, count / 2, count);
  other.join();
  EXPECT_EQ(writer.finish(), count);
  const IndexFile file{InputFile(folder.path() + "/index")};
  EXPECT_EQ(count_found(file, 0, count), count);
  EXPECT_EQ(count_found(file, count, count + 1000), 0);
  std::vector<uint8_t> other_size(30);
  EXPECT_FALSE(file.find(numbered_key(5), other_size));
}

TEST(IndexFile, MayBeEmpty) {
  const TemporaryFolder folder;
  const IndexFile file{InputFile(write_numbered(folder.path() + "/index", 0, 0))};
  EXPECT_EQ(file.blocks(), 0);
  EXPECT_EQ(count_found(file, 0, 30), 0);
}

TEST(IndexFile, AppearsOnlyWhenFinishedAndKeepsWhatIsMerged) {
  const TemporaryFolder folder;
  const std::string path = write_numbered(folder.path() + "/index", 0, 300);
  const IndexFile old{InputFile(path)};
  {
    IndexFileWriter abandoned(path, 1000);
    add_numbered(abandoned, 200, 500);
  }
  EXPECT_EQ(IndexFile(InputFile(path)).entries(), 300);
  IndexFileWriter writer(path, 700);
  add_numbered(writer, 200, 500);
  writer.merge(old);
  EXPECT_EQ(writer.finish(), 500);
  const IndexFile merged{InputFile(path)};
  EXPECT_EQ(count_found(merged, 0, 500), 500);
  EXPECT_EQ(count_found(old, 0, 500), 300);
  int records = 0;
  for (int block = 0; block < merged.blocks(); ++block) {
    merged.read_block(block, [&](const IndexKey& /*key*/, auto /*entry*/) { ++records; });
  }
  EXPECT_EQ(records, 500);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(IndexFile, OneChangedByteCostsAtMostOneEntryUnlessItIsInTheHeader) {
  const TemporaryFolder folder;
  const std::string path = write_numbered(folder.path() + "/index", 0, 30);
  const Array sound = read_file(path);
  for (int64_t place = 0; place < sound.size(); ++place) {
    const auto put = [&](int value) {
      std::fstream(path).seekp(place).put(static_cast<char>(value));
    };
    put(sound.bytes()[place] ^ 1 << place % 8);
    if (std::cmp_less(place, sizeof(IndexFile::Header))) {
      EXPECT_THROW(IndexFile{InputFile(path)}, UnusableIndexFile) << place;
    } else {
      const IndexFile file{InputFile(path)};
      EXPECT_GE(count_found(file, 0, 30), 29) << place;
    }
    put(sound.bytes()[place]);
  }
}

TEST(IndexFile, MayShrinkWhileItIsOpen) {
  const TemporaryFolder folder;
  const std::string path = write_numbered(folder.path() + "/index", 0, 300);
  const IndexFile file{InputFile(path)};
  std::filesystem::resize_file(path, 100);
  EXPECT_EQ(count_found(file, 0, 300), 0);
}

IndexFileStatus copy_to_the_end(IndexCopier& copier) {
  using enum IndexFileStatus::State;
  copier.start_and_wait();
  while (true) {
    IndexFileStatus status = copier.statuses().front();
    if (status.state != kUnknown && status.state != kCopying) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST(IndexCopier, SeveralDivideTheBlocksAndGoOnWhereOneStopped) {
  const TemporaryFolder folder;
  const std::string path = write_numbered(folder.path() + "/index", 0, 3000);
  IndexCopier cramped(IndexCache::open(folder.path(), 50'000), {path}, 3000, 2);
  EXPECT_NE(copy_to_the_end(cramped).reason.find("budget"), std::string::npos);
  EXPECT_GT(IndexCache::usage(folder.path()).entries, 0);

  const std::shared_ptr<IndexCache> cache = IndexCache::open(folder.path(), 1 << 30);
  IndexCopier first(cache, {path}, 3000, 2);
  IndexCopier second(cache, {path}, 3000, 2);
  std::thread other([&] { copy_to_the_end(second); });
  EXPECT_EQ(copy_to_the_end(first).state, IndexFileStatus::State::kCopied);
  EXPECT_EQ(count_found(*cache, 0, 3000), 3000);
  other.join();
  EXPECT_EQ(IndexCache::usage(folder.path()).entries, 3000);
}

TEST(IndexCopier, LeavesALargeFileThatIsForAFarLargerDataset) {
  const TemporaryFolder folder;
  IndexFileWriter writer(folder.path() + "/index");
  for (int i = 0; i < 200; ++i) writer.add(numbered_key(i), std::vector<uint8_t>(100'000));
  writer.finish();
  for (const auto& [samples, entries] : {std::pair(3, 0), std::pair(30, 200)}) {
    IndexCopier copier(IndexCache::open(folder.path(), 1 << 30), {folder.path() + "/index"},
                       samples, 2);
    copy_to_the_end(copier);
    EXPECT_EQ(IndexCache::usage(folder.path()).entries, entries);
  }
}

}  // namespace
}  // namespace feedline::test
