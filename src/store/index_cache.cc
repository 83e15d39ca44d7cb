#include "store/index_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <vector>

#include "core/fail.h"
#include "io/file.h"
#include "store/private_files.h"

namespace feedline {
namespace {

constexpr std::string_view kSubfolderStem = "jpeg-index-";

using Bucket = std::array<uint64_t, 32>;
constexpr int64_t kFirstLevelBuckets = 16;
constexpr int kLevels = 11;  // Enough for 700 million entries.

// A slot holds a record's position in its low bits, and a tag from the key above them. A used slot
// is never 0.
constexpr int kPositionBits = 44;
constexpr uint64_t kPositionMask = (uint64_t{1} << kPositionBits) - 1;
uint64_t tag_of(const IndexKey& key) { return (key[1] & ~kPositionMask) | (kPositionMask + 1); }

constexpr const char* kCannotWrite = "the index cannot be written";
constexpr const char* kNearFileLimit = "the index is near the process's limit on a file's size";
constexpr const char* kNoSlot = "the index is damaged; run \"feedline cache clear\"";

std::string subfolder_of(const std::string& cache_folder) {
  return fmt::format("{}/{}{}", cache_folder, kSubfolderStem, kIndexVersion);
}

std::vector<std::filesystem::path> subfolders_of_all_versions(const std::string& cache_folder) {
  std::vector<std::filesystem::path> folders = entries_of(cache_folder);
  std::erase_if(folders, [](const std::filesystem::path& folder) {
    const std::string name = folder.filename();
    return !name.starts_with(kSubfolderStem) ||
           name.find_first_not_of("0123456789", kSubfolderStem.size()) != std::string::npos;
  });
  return folders;
}

Descriptor open_file(const std::string& path, int flags) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0600));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return {};
  // Reading ahead would fetch other images' records, and the table's holes.
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM);
  errno = EINVAL;
  return S_ISREG(status.st_mode) ? std::move(file) : Descriptor();
}

}  // namespace

std::shared_ptr<IndexCache> IndexCache::open(const std::string& cache_folder, int64_t budget) {
  struct Latest {
    ForkSafeMutex mutex;
    std::weak_ptr<IndexCache> cache;
  };
  // Never destroyed, since a worker thread may outlive the program's statics.
  static auto* const kLatest = new Latest();
  const std::scoped_lock lock(kLatest->mutex);
  std::shared_ptr<IndexCache> cache = kLatest->cache.lock();
  if (!cache || cache->process_.forked() || cache->cache_folder_ != cache_folder ||
      cache->budget_ != budget || !cache->is_intact()) {
    kLatest->cache = cache = std::make_shared<IndexCache>(cache_folder, budget);
  }
  return cache;
}

IndexCache::IndexCache(std::string cache_folder, int64_t budget)
    : cache_folder_(std::move(cache_folder)),
      budget_(budget),
      files_(open_files()),
      records_(AppendFiles::descriptors_of(files_.records),
               std::min<int64_t>(budget, kPositionMask / AppendFiles::kFiles)) {}

// What cannot be written may still be read.
IndexCache::Files IndexCache::open_files() const {
  const std::string folder = subfolder_of(cache_folder_);
  Files files;
  std::error_code ignored;
  std::filesystem::create_directories(cache_folder_, ignored);
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) files.error_number = errno;
  const auto open_one = [&](const std::string& path) {
    if (files.error_number == 0) {
      if (Descriptor file = open_file(path, O_RDWR | O_CREAT)) return file;
      files.error_number = errno;
    }
    return open_file(path, O_RDONLY);
  };
  files.slots = open_one(folder + "/slots");
  for (int number = 0; number < AppendFiles::kFiles; ++number) {
    files.records[number] = open_one(fmt::format("{}/records-{}", folder, number));
  }
  return files;
}

bool IndexCache::is_intact() const {
  return files_.error_number == 0 && !is_removed(files_.slots) &&
         std::ranges::none_of(files_.records, is_removed);
}

// Other threads may be reading, so the new files take over the old descriptor numbers.
void IndexCache::reopen() {
  const std::scoped_lock lock(reopen_mutex_);
  if (is_intact()) return;
  const Files fresh = open_files();
  if (fresh.error_number != 0) return;
  for (int number = 0; number < AppendFiles::kFiles; ++number) {
    records_.replace(number, fresh.records[number]);
  }
  dup3(fresh.slots.get(), files_.slots.get(), O_CLOEXEC);
  ++reopenings_;
}

// Returns the key's slot, or else the free slot that the key would take.
IndexCache::Slot IndexCache::probe(const IndexKey& key) const {
  const uint64_t time = slots_written_;
  int64_t level_start = 0;
  int64_t buckets = kFirstLevelBuckets;
  for (int level = 0; level < kLevels; ++level, level_start += buckets, buckets *= 4) {
    const auto start = static_cast<int64_t>((level_start + key[0] % buckets) * sizeof(Bucket));
    Bucket bucket{};  // What lies past the end of the file is free.
    if (pread(files_.slots.get(), bucket.data(), sizeof bucket, start) < 0) break;
    Slot free;
    for (size_t i = 0; i < bucket.size(); ++i) {
      // Keys start at different slots, so that two writers seldom pick the same.
      const size_t at = (i + key[1]) % bucket.size();
      const Slot slot{start + static_cast<int64_t>(at * sizeof(uint64_t)), bucket[at], time};
      if ((slot.value & ~kPositionMask) == tag_of(key) && !belongs_to_other_key(slot, key))
        return slot;
      if (slot.value == 0 && free.offset < 0) free = slot;
    }
    if (free.offset >= 0) return free;
  }
  return {};
}

// Among millions of keys, some have the same tag. A record whose own tag differs from its slot's is
// damaged, and may be replaced.
bool IndexCache::belongs_to_other_key(const Slot& slot, const IndexKey& key) const {
  IndexKey owner{};
  const iovec part{&owner, sizeof owner};
  return records_.read(static_cast<int64_t>(slot.value & kPositionMask), {&part, 1}) &&
         owner != key && tag_of(owner) == tag_of(key);
}

bool IndexCache::find(const IndexKey& key, std::span<uint8_t> entry) const {
  const Slot slot = probe(key);
  IndexRecordHead head{};
  const std::array<iovec, 2> parts{{{&head, sizeof head}, {entry.data(), entry.size()}}};
  return slot.value != 0 &&
         records_.read(static_cast<int64_t>(slot.value & kPositionMask), parts) &&
         head == IndexRecordHead::of(key, entry);
}

std::optional<IndexCache::Problem> IndexCache::add(const IndexKey& key,
                                                   std::span<const uint8_t> entry) {
  if (files_.error_number != 0) return Problem{kCannotWrite, files_.error_number};
  if (is_removed(files_.slots) || is_removed(files_.records[AppendFiles::own_file()])) reopen();
  const Slot slot = probe(key);
  if (slot.offset < 0) return Problem{kNoSlot};
  IndexRecordHead head = IndexRecordHead::of(key, entry);
  const std::array<iovec, 2> parts{
      {{&head, sizeof head}, {const_cast<uint8_t*>(entry.data()), entry.size()}}};
  const AppendFiles::Result result = records_.append(
      parts, std::max<int64_t>(size_of(files_.slots), slot.offset + sizeof slot.value));
  switch (result.status) {
    using enum AppendFiles::Status;
    case kWritten:
      return publish(slot, key, result.position);
    case kOverBudget:
      return Problem{
          "the index has reached its budget; raise FEEDLINE_INDEX_BUDGET, or run \"feedline cache "
          "clear\""};
    case kOverFileLimit:
      return Problem{kNearFileLimit};
    case kDiskNearlyFull:
      return Problem{"the disk is nearly full"};
    case kFailed:
      break;
  }
  return Problem{kCannotWrite, result.error_number};
}

// Another thread may have taken the slot since it was probed. The key then looks for a new one.
std::optional<IndexCache::Problem> IndexCache::publish(Slot slot, const IndexKey& key,
                                                       int64_t position) {
  const uint64_t value = tag_of(key) | (position & kPositionMask);
  for (const int64_t limit = largest_file_allowed(); slot.offset >= 0; slot = probe(key)) {
    if (slot.offset > limit - int64_t{sizeof value}) return Problem{kNearFileLimit};
    Stripe& stripe = stripes_[slot.offset % stripes_.size()];
    const std::scoped_lock lock(stripe.mutex);
    if (stripe.written_at > slot.read_at) continue;
    errno = ENOSPC;
    if (pwrite(files_.slots.get(), &value, sizeof value, slot.offset) != sizeof value) {
      return Problem{kCannotWrite, errno};
    }
    stripe.written_at = ++slots_written_;
    return std::nullopt;
  }
  return Problem{kNoSlot};
}

Descriptor IndexCache::open_side_file(const std::string& name) const {
  return open_file(subfolder_of(cache_folder_) + "/" + name, O_RDWR | O_CREAT);
}

IndexCache::Usage IndexCache::usage(const std::string& cache_folder) {
  if (cache_folder.empty()) return {};
  Usage usage;
  for (const std::filesystem::path& folder : subfolders_of_all_versions(cache_folder)) {
    for (const std::filesystem::path& path : entries_of(folder)) {
      usage.bytes += size_of(open_file(path, O_RDONLY));
    }
  }
  const Descriptor slots = open_file(subfolder_of(cache_folder) + "/slots", O_RDONLY);
  std::vector<uint64_t> values(size_t{1} << 16);
  for (ssize_t got = 0; (got = read(slots.get(), values.data(), values.size() * 8)) > 0;) {
    usage.entries += got / 8 - std::count(values.begin(), values.begin() + got / 8, 0);
  }
  return usage;
}

void IndexCache::clear(const std::string& cache_folder) {
  for (const std::filesystem::path& folder : subfolders_of_all_versions(cache_folder)) {
    for (const std::filesystem::path& path : entries_of(folder)) {
      if (std::remove(path.c_str()) != 0 && errno != ENOENT) {
        fail<Error>("cannot remove {}: {}", path.string(), system_message());
      }
    }
    rmdir(folder.c_str());
  }
}

}  // namespace feedline
