#include "sources/records/shard.h"

#include <sys/resource.h>

#include "core/fail.h"
#include "core/hash.h"
#include "sources/records/inflate.h"
#include "sources/records/shard_cache.h"

namespace feedline {
namespace {

// A smaller shard is scanned about as fast as its table would be found.
constexpr int64_t kSmallestWithSavedTable = 1 << 20;

std::atomic<int64_t> kept_descriptors = 0;

int64_t descriptor_budget() {
  constexpr rlim_t kMost = 512;  // Libraries that use select() fail on numbers from 1024.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(std::min(limit.rlim_cur / 4, kMost));
}

// Of the bytes around a few samples' ends, where keys and labels lie. A tar file's own end is
// padding.
uint64_t hash_of_excerpts(const InputFile& file, const ShardTable& table) {
  constexpr int64_t kStretches = 8;
  constexpr int64_t kReach = 4096;
  uint64_t result = 0;
  for (int64_t i = 0; i <= kStretches; ++i) {
    const int64_t middle = std::min(table.offset(i * table.samples() / kStretches), file.size);
    const int64_t begin = std::max<int64_t>(middle - kReach, 0);
    std::string bytes(std::min(middle + kReach, file.size) - begin, '\0');
    read_at(file.descriptor.get(), begin, bytes.data(), std::ssize(bytes));
    result = hash(bytes, result);
  }
  return result;
}

}  // namespace

Shard::Shard(std::string path, const ShardFormat& format, std::string cache_root)
    : path_(std::move(path)), cache_root_(std::move(cache_root)) {
  InputFile file(path_);
  const ShardCache cache(cache_root_, path_, file);
  const std::string head(FileReader(file.descriptor.get(), file.size).view(0, 512));
  if (!format.recognizes(head) && feedline::is_compressed(head)) {
    file = cache.open_copy(file);
    copy_path_ = cache.copy_path();
  }
  size_ = file.size;
  modified_ = file.modified;
  ends_ = hash_of_ends(file);

  const bool is_large = size_ >= kSmallestWithSavedTable;
  if (auto saved = is_large ? cache.load_table(format.table_name) : std::nullopt) {
    table_ = std::move(*saved);
  } else {
    table_ = scan(file, format);
    table_.shrink();
    if (is_large) cache.save_table(format.table_name, table_);
  }
  excerpts_ = hash_of_excerpts(file, table_);
}

ShardTable Shard::scan(const InputFile& file, const ShardFormat& format) const {
  try {
    FileReader reader(file.descriptor.get(), size_);
    return format.scan(reader);
  } catch (const DataError& error) {
    if (!is_compressed()) throw;
    unlink(copy_path_.c_str());
    fail<DataError>("once unpacked, {}", error.reason());
  }
}

Shard::~Shard() {
  if (kept_) --kept_descriptors;
}

int Shard::descriptor(Descriptor& own) const {
  if (const int number = kept_number_; number >= 0) return number;
  own = reopen().descriptor;
  const int number = own.get();
  int none = -1;
  if (++kept_descriptors <= descriptor_budget() &&
      kept_number_.compare_exchange_strong(none, number)) {
    kept_ = std::move(own);
  } else {
    --kept_descriptors;
  }
  return number;
}

InputFile Shard::reopen() const {
  try {
    InputFile known(is_compressed() ? copy_path_ : path_);
    if (known.size == size_ && known.modified == modified_) return known;
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a copy may have been removed
  }
  InputFile file(path_);
  if (is_compressed()) file = ShardCache(cache_root_, path_, file).open_copy(file);
  if (file.size != size_ || (file.modified != modified_ && hash_of_ends(file) != ends_)) {
    throw DataError("the file has changed since the source was opened");
  }
  return file;
}

}  // namespace feedline
