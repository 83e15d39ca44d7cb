#include "store/cache_tier.h"

#include <fcntl.h>

#include <cerrno>

#include "core/fail.h"
#include "core/hash.h"
#include "io/file.h"
#include "store/cache_folder.h"
#include "store/private_files.h"

namespace feedline {
namespace {

constexpr int64_t kEntryBytes = sizeof(CacheTier::Entry);
// The tier counts as full after this many blocks in a row did not fit. One huge sample must not
// close a tier that is nearly empty.
constexpr int kRejectionsWhenFull = 16;

uint64_t checksum(int64_t index, uint64_t stamp, const Array& block) {
  return hash({block.data<char>(), block.byte_size()}, mix_bits(index + 1) ^ stamp);
}

}  // namespace

CacheTier::CacheTier(const Descriptor& file, int64_t samples, int64_t budget)
    : file_(open_again(file, O_RDWR)),
      appender_(open_again(file, O_WRONLY | O_APPEND)),
      table_bytes_(samples * kEntryBytes + 1),
      budget_(budget) {
  if (table_bytes_ > largest_file_allowed()) throw Error("files may not be so large (ulimit -f)");
  // Extend the file by writing a spare byte after the table. Unlike ftruncate, that cannot cut off
  // another process's blocks.
  if (size_of(file_) < table_bytes_ && !write_at(file_, table_bytes_ - 1, "\n")) {
    fail<Error>("its file cannot be written: {}", system_message());
  }
}

std::optional<CacheTier::Entry> CacheTier::find(int64_t index) const {
  Entry entry;
  const bool is_there = pread(file_.get(), &entry, kEntryBytes, index * kEntryBytes) == kEntryBytes;
  return is_there && entry.offset != 0 ? std::optional(entry) : std::nullopt;
}

std::optional<Array> CacheTier::read(int64_t index, const Entry& entry) const {
  if (entry.offset < table_bytes_ || entry.size <= 0 ||
      entry.size > size_of(file_) - entry.offset) {
    return std::nullopt;
  }
  Array block(DType::kUint8, {entry.size});
  try {
    read_at(file_.get(), entry.offset, block.data(), entry.size);
  } catch (const DataError&) {
    return std::nullopt;
  }
  if (checksum(index, entry.stamp, block) != entry.checksum) return std::nullopt;
  return block;
}

bool CacheTier::add(int64_t index, uint64_t stamp, const Array& block) {
  if (is_full()) return false;
  const Entry entry{0, block.size(), stamp, checksum(index, stamp, block)};
  const std::scoped_lock lock(mutex_);
  // Jobs with one seed miss the same sample at the same moment. Some disks have no locks.
  if (!try_lock(file_, index, Access::kExclusive) && (errno == EAGAIN || errno == EACCES)) {
    return true;
  }
  const std::optional<Entry> old = find(index);
  const bool is_there =
      (old && old->stamp == stamp && read(index, *old)) || append(index, entry, block);
  unlock(file_, index);
  return is_there;
}

bool CacheTier::append(int64_t index, Entry entry, const Array& block) {
  const int64_t end = size_of(file_);
  if (end < table_bytes_) return give_up("its file was cut short");
  if (end - table_bytes_ + entry.size > budget_ || entry.size >= kMaxFileBytes) {
    ++rejections_in_a_row_;
    return false;
  }
  rejections_in_a_row_ = 0;
  if (end + entry.size > largest_file_allowed()) return give_up("files may not be so large");
  if (is_nearly_full(file_.get())) return give_up("the disk is nearly full");
  errno = ENOSPC;  // A short write sets no errno, and means a full disk.
  if (write(appender_.get(), block.data(), entry.size) == entry.size) {
    entry.offset = lseek(appender_.get(), 0, SEEK_CUR) - entry.size;
    const std::string_view bytes(reinterpret_cast<const char*>(&entry), kEntryBytes);
    if (write_at(file_, index * kEntryBytes, bytes)) return true;
  }
  return give_up(fmt::format("its file cannot be written: {}", system_message()));
}

bool CacheTier::give_up(std::string problem) {
  problem_ = std::move(problem);
  rejections_in_a_row_ = kRejectionsWhenFull;
  return false;
}

bool CacheTier::is_full() const { return rejections_in_a_row_ >= kRejectionsWhenFull; }

std::string CacheTier::problem() const {
  const std::scoped_lock lock(mutex_);
  return problem_;
}

}  // namespace feedline
