#include "sources/records/shard.h"

#include <sys/resource.h>

#include "core/fail.h"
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
    return;
  }
  try {
    FileReader reader(file.descriptor.get(), size_);
    table_ = format.scan(reader);
  } catch (const DataError& error) {
    if (!is_compressed()) throw;
    unlink(copy_path_.c_str());
    fail<DataError>("once unpacked, {}", error.reason());
  }
  table_.shrink();
  if (is_large) cache.save_table(format.table_name, table_);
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
  const bool has_copy = is_compressed() && access(copy_path_.c_str(), F_OK) == 0;
  InputFile file(has_copy ? copy_path_ : path_);
  if (is_compressed() && !has_copy) file = ShardCache(cache_root_, path_, file).open_copy(file);
  if (file.size != size_ || (file.modified != modified_ && hash_of_ends(file) != ends_)) {
    throw DataError("the file has changed since the source was opened");
  }
  return file;
}

}  // namespace feedline
