#include "store/index_store.h"

#include <thread>

#include "store/cache_folder.h"
#include "store/index_cache.h"
#include "support.h"

namespace feedline::test {
namespace {

using Entry = std::array<uint8_t, 10>;

Entry entry_of(int number) {
  Entry entry{};
  for (int i = 0; i < 4; ++i) entry[i] = number >> 8 * i;
  return entry;
}

bool holds(IndexStore& store, int number) {
  Entry found{};
  return store.find(IndexStore::key_of(entry_of(number)), found) && found == entry_of(number);
}

void add(IndexStore& store, int number) {
  store.add(IndexStore::key_of(entry_of(number)), entry_of(number));
}

// With FEEDLINE_TEST_EFFORT=140, that is 14 million.
TEST(IndexStore, HoldsManyEntries) {
  const int count = 100000 * effort();
  const TemporaryFolder folder;
  {
    IndexStore writer({folder.path(), int64_t{1} << 40});
    for (int i = 0; i < count; ++i) add(writer, i);
  }
  IndexStore reader({folder.path(), 1});
  for (int i = 0; i < count; ++i) ASSERT_TRUE(holds(reader, i)) << i;
  EXPECT_FALSE(holds(reader, count));
  const IndexCache::Usage usage = IndexCache::usage(folder.path());
  EXPECT_EQ(usage.entries, count);
  EXPECT_LT(usage.bytes / count, 128);
}

TEST(IndexStore, KeepsKeysThatDifferOnlyOutsideTheirSlots) {
  const TemporaryFolder folder;
  IndexStore store({folder.path(), 1 << 20});
  const auto key = [](uint64_t number) { return IndexStore::Key{number << 50, 7}; };
  for (int i = 0; i < 50; ++i) store.add(key(i), entry_of(i));
  for (int i = 0; i < 50; ++i) {
    Entry found{};
    EXPECT_TRUE(store.find(key(i), found) && found == entry_of(i)) << i;
  }
}

TEST(IndexStore, StartsAfreshWhenClearedWhileOpen) {
  const TemporaryFolder folder;
  IndexStore store({folder.path(), 1 << 20});
  add(store, 0);
  IndexCache::clear(folder.path());
  add(store, 1);
  EXPECT_TRUE(holds(store, 1));
  EXPECT_EQ(IndexCache::usage(folder.path()).entries, 1);
}

TEST(IndexStore, ThreadsShareIt) {
  const TemporaryFolder folder;
  IndexStore store({folder.path(), 1 << 30});
  const auto fill = [&](int first) {
    for (int i = first; i < first + 2000; ++i) {
      EXPECT_FALSE(holds(store, i));
      add(store, i);
      EXPECT_TRUE(holds(store, i));
    }
  };
  std::thread other(fill, 2000);
  fill(0);
  other.join();
  EXPECT_EQ(IndexCache::usage(folder.path()).entries, 4000);
}

TEST(ByteSize, IsReadAsPeopleWriteIt) {
  EXPECT_EQ(parse_byte_size("0", "size"), 0);
  EXPECT_EQ(parse_byte_size("20GB", "size"), 20'000'000'000);
  EXPECT_EQ(parse_byte_size(" 1.5 gib", "size"), int64_t{3} << 29);
  EXPECT_EQ(parse_byte_size("500k", "size"), 500'000);
  for (const char* bad : {"GB", "-1", "1,5GB", "5 gigabytes", "nan", "1iB"}) {
    EXPECT_THROW(parse_byte_size(bad, "size"), ConfigError) << bad;
  }
}

}  // namespace
}  // namespace feedline::test
