#include "store/index_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <tuple>
#include <vector>

#include "core/fail.h"
#include "core/threads/process.h"
#include "io/file.h"
#include "store/cache_folder.h"
#include "store/private_files.h"

// The same hash with the processor's widest vectors. Only some builds of the library have it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] XXH128_hash_t XXH3_128bits_dispatch(const void* bytes, size_t count);

namespace feedline {
namespace {

// Raise the number with any change to these files or to an index's layout.
constexpr const char* kSubfolder = "/jpeg-index-1";
constexpr const char* kSlotsFile = "/slots";
constexpr const char* kRecordsFile = "/records";

constexpr int64_t kDefaultBudget = 64'000'000'000;

using Bucket = std::array<uint64_t, 32>;
constexpr int kLevels = 11;  // Enough for 700 million entries.

// A slot holds a record's offset in its low bits, and a tag from the key above them. A used slot is
// never 0.
constexpr int kOffsetBits = 40;
constexpr uint64_t kOffsetMask = (uint64_t{1} << kOffsetBits) - 1;
uint64_t tag_of(const IndexStore::Key& key) { return (key[1] & ~kOffsetMask) | (kOffsetMask + 1); }

struct RecordHead {
  IndexStore::Key key;
  uint64_t checksum;

  static RecordHead of(const IndexStore::Key& key, std::span<const uint8_t> index) {
    return {key, XXH3_64bits_withSeed(index.data(), index.size(), key[0])};
  }
  bool operator==(const RecordHead&) const = default;
};

// The files are read and written, never mapped: a mapped file that shrinks kills the process.
Descriptor open_file(const std::string& path, int flags) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0600));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return {};
  // Reading ahead would fetch other images' records, and the table's holes.
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM);
  errno = EINVAL;
  return S_ISREG(status.st_mode) ? std::move(file) : Descriptor();
}

// Opens the slots and the records. If either cannot be opened, errno says why.
std::pair<Descriptor, Descriptor> open_for_writing(const std::string& cache_folder) {
  const std::string folder = cache_folder + kSubfolder;
  std::error_code ignored;
  std::filesystem::create_directories(cache_folder, ignored);
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return {};
  Descriptor slots = open_file(folder + kSlotsFile, O_RDWR | O_CREAT);
  if (!slots) return {};
  return {std::move(slots), open_file(folder + kRecordsFile, O_RDWR | O_CREAT | O_APPEND)};
}

}  // namespace

IndexStore::Location IndexStore::Location::from_environment() {
  constexpr const char* kVariable = "FEEDLINE_INDEX_BUDGET";
  const std::string_view budget = environment_variable(kVariable);
  return {cache_folder(), budget.empty() ? kDefaultBudget : parse_byte_size(budget, kVariable)};
}

IndexStore::Key IndexStore::key_of(std::span<const uint8_t> file) {
  const auto hasher = XXH3_128bits_dispatch != nullptr ? XXH3_128bits_dispatch : XXH3_128bits;
  const XXH128_hash_t hash = hasher(file.data(), file.size());
  return {hash.low64, hash.high64};
}

void IndexStore::open() {
  if (location_.budget == 0) return;
  if (location_.folder.empty()) {
    set_problem("there is no cache folder; set FEEDLINE_CACHE_DIR");
    return;
  }
  const std::string folder = location_.folder + kSubfolder;
  std::tie(slots_, records_) = open_for_writing(location_.folder);
  writable_ = slots_ && records_;
  if (!writable_) {
    error_number_ = errno;
    slots_ = open_file(folder + kSlotsFile, O_RDONLY);
    records_ = open_file(folder + kRecordsFile, O_RDONLY);
  }
}

// Other threads may be reading, so the new files take over the old descriptor numbers.
void IndexStore::reopen_if_cleared() {
  struct stat status{};
  if (fstat(records_.get(), &status) != 0 || status.st_nlink > 0) return;
  const std::scoped_lock lock(append_mutex_);
  const auto [slots, records] = open_for_writing(location_.folder);
  if (!slots || !records) return;
  dup3(slots.get(), slots_.get(), O_CLOEXEC);
  dup3(records.get(), records_.get(), O_CLOEXEC);
  problem_ = nullptr;
}

// Returns the key's slot, or else the free slot that the key would take.
IndexStore::Slot IndexStore::probe(const Key& key) const {
  int64_t level_start = 0;
  int64_t buckets = kFirstLevelBuckets;
  for (int level = 0; level < kLevels; ++level, level_start += buckets, buckets *= 4) {
    const auto start = static_cast<int64_t>((level_start + key[0] % buckets) * sizeof(Bucket));
    Bucket bucket{};  // What lies past the end of the file is free.
    if (pread(slots_.get(), bucket.data(), sizeof bucket, start) < 0) break;
    Slot free;
    for (size_t i = 0; i < bucket.size(); ++i) {
      // Keys start at different slots, so that two writers seldom pick the same.
      const size_t at = (i + key[1]) % bucket.size();
      const Slot slot{start + static_cast<int64_t>(at * sizeof(uint64_t)), bucket[at]};
      if ((slot.value & ~kOffsetMask) == tag_of(key) && !belongs_to_other_key(slot, key))
        return slot;
      if (slot.value == 0 && free.offset < 0) free = slot;
    }
    if (free.offset >= 0) return free;
  }
  return {};
}

// Among millions of keys, some have the same tag. A record whose own tag differs from its slot's is
// damaged, and may be replaced.
bool IndexStore::belongs_to_other_key(const Slot& slot, const Key& key) const {
  Key owner{};
  return pread(records_.get(), &owner, sizeof owner, slot.value & kOffsetMask) == sizeof owner &&
         owner != key && tag_of(owner) == tag_of(key);
}

bool IndexStore::read_record(int64_t offset, const Key& key, std::span<uint8_t> index) const {
  RecordHead head{};
  const std::array<iovec, 2> parts{{{&head, sizeof head}, {index.data(), index.size()}}};
  return std::cmp_equal(preadv(records_.get(), parts.data(), parts.size(), offset),
                        sizeof head + index.size()) &&
         head == RecordHead::of(key, index);
}

bool IndexStore::find(const Key& key, std::span<uint8_t> index) {
  std::call_once(opened_, [this] { open(); });
  const Slot slot = slots_ ? probe(key) : Slot();
  const bool found = slot.value != 0 && read_record(slot.value & kOffsetMask, key, index);
  ++(found ? hits_ : misses_);
  return found;
}

const char* IndexStore::why_no_room(int64_t record_bytes, int64_t slots_end) const {
  const int64_t total = size_of(records_) + record_bytes + std::max(size_of(slots_), slots_end);
  if (total > std::min<int64_t>(location_.budget, kOffsetMask)) {
    return "the index has reached its budget; raise FEEDLINE_INDEX_BUDGET, or run \"feedline cache "
           "clear\"";
  }
  if (total > largest_file_allowed() / 2) {
    return "the index is near the process's limit on a file's size";
  }
  return is_nearly_full(records_.get()) ? "the disk is nearly full" : nullptr;
}

std::optional<uint64_t> IndexStore::append_record(const Key& key, std::span<const uint8_t> index) {
  RecordHead head = RecordHead::of(key, index);
  const auto bytes = static_cast<int64_t>(sizeof head + index.size());
  const std::array<iovec, 2> parts{
      {{&head, sizeof head}, {const_cast<uint8_t*>(index.data()), index.size()}}};
  const std::scoped_lock lock(append_mutex_);
  errno = ENOSPC;  // A short write sets no errno, and means a full disk.
  if (writev(records_.get(), parts.data(), parts.size()) != bytes) return std::nullopt;
  return lseek(records_.get(), 0, SEEK_CUR) - bytes;
}

void IndexStore::add(const Key& key, std::span<const uint8_t> index) {
  std::call_once(opened_, [this] { open(); });
  if (location_.budget == 0 || location_.folder.empty()) return;
  if (!writable_) {
    set_problem("the index cannot be written", error_number_);
    return;
  }
  const auto bytes = static_cast<int64_t>(sizeof(RecordHead) + index.size());
  const std::scoped_lock lock(bucket_mutexes_[key[0] % kFirstLevelBuckets]);
  reopen_if_cleared();
  const Slot slot = probe(key);
  const char* problem = slot.offset < 0 ? "the index is damaged; run \"feedline cache clear\""
                                        : why_no_room(bytes, slot.offset + sizeof slot.value);
  if (problem != nullptr) {
    set_problem(problem);
    return;
  }
  if (const std::optional<uint64_t> offset = append_record(key, index)) {
    const uint64_t value = tag_of(key) | (*offset & kOffsetMask);
    if (pwrite(slots_.get(), &value, sizeof value, slot.offset) == sizeof value) {
      ++added_;
      return;
    }
  }
  set_problem("the index cannot be written", errno);
}

void IndexStore::set_problem(const char* problem, int error_number) {
  error_number_ = error_number;
  problem_ = problem;
}

std::string IndexStore::problem() const {
  const char* problem = problem_;
  if (problem == nullptr) return "";
  const int number = error_number_;
  if (number == 0) return problem;
  return fmt::format("{}: {}; set FEEDLINE_CACHE_DIR to another folder than {}", problem,
                     std::generic_category().message(number), location_.folder);
}

std::string IndexStore::describe() const {
  if (location_.budget == 0) return "turned off, so every file is read to its end";
  const std::string reason = problem();
  return fmt::format("in \"{}\"{}{}", location_.folder,
                     reason.empty() ? "" : "; new files stay slower, since ", reason);
}

IndexStore::Usage IndexStore::usage(const std::string& folder) {
  if (folder.empty()) return {};
  const Descriptor slots = open_file(folder + kSubfolder + kSlotsFile, O_RDONLY);
  const Descriptor records = open_file(folder + kSubfolder + kRecordsFile, O_RDONLY);
  Usage usage{.bytes = size_of(slots) + size_of(records)};
  std::vector<uint64_t> values(size_t{1} << 16);
  for (ssize_t got = 0; (got = read(slots.get(), values.data(), values.size() * 8)) > 0;) {
    usage.entries += got / 8 - std::count(values.begin(), values.begin() + got / 8, 0);
  }
  return usage;
}

void IndexStore::clear(const std::string& folder) {
  if (folder.empty()) return;
  for (const char* name : {kSlotsFile, kRecordsFile}) {
    const std::string path = folder + kSubfolder + name;
    if (std::remove(path.c_str()) != 0 && errno != ENOENT && errno != ENOTDIR) {
      fail<Error>("cannot remove {}: {}", path, system_message());
    }
  }
  rmdir((folder + kSubfolder).c_str());
}

}  // namespace feedline
