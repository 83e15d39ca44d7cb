#include "store/cache_tier.h"

#include <cerrno>
#include <system_error>

#include "core/fail.h"
#include "core/hash.h"
#include "io/file.h"
#include "store/private_files.h"

namespace feedline {
namespace {

constexpr int64_t kEntryBytes = sizeof(CacheTier::Entry);
// Linux reads or writes no more in one call.
constexpr int64_t kLargestCachedBlock = 0x7FFF0000;
// The tier counts as full after this many blocks in a row did not fit. One huge sample must not
// close a tier that is nearly empty.
constexpr int kRejectionsWhenFull = 16;

// The place of the table's first entry holds the number of files.
int64_t offset_of(int64_t index) { return (index + 1) * kEntryBytes; }

uint64_t checksum(int64_t index, uint64_t stamp, const Array& block) {
  return hash({block.data<char>(), block.byte_size()}, mix_bits(index + 1) ^ stamp);
}

}  // namespace

/// Keeps a sample from being added twice at once, as jobs with one seed would do. It never waits.
/// Where it cannot tell, as on a disk without locks, the sample may be stored twice.
class CacheTier::Claim {
 public:
  Claim(CacheTier& tier, int64_t index)
      : table_(tier.table_), claim_(tier.claims_[index % tier.claims_.size()]), index_(index) {
    // A file lock keeps out other processes, but not this one's threads.
    int64_t other = 0;
    has_claim_ = claim_.compare_exchange_strong(other, index + 1);
    is_refused_ = other == index + 1 || (!try_lock(table_, index, Access::kExclusive) &&
                                         (errno == EAGAIN || errno == EACCES));
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() {
    if (!is_refused_) unlock(table_, index_);
    if (has_claim_) claim_ = 0;
  }

  bool is_refused() const { return is_refused_; }

 private:
  const Descriptor& table_;
  std::atomic<int64_t>& claim_;
  int64_t index_;
  bool has_claim_;
  bool is_refused_;
};

int CacheTier::block_files(const Descriptor& table) {
  char count = has_spare_descriptors(table) ? AppendFiles::kFiles : 1;
  if (pread(table.get(), &count, 1, 0) != 1 && largest_file_allowed() > 0)
    write_at(table, 0, {&count, 1});
  return count == 1 ? 1 : AppendFiles::kFiles;
}

CacheTier::CacheTier(const Descriptor& table, const AppendFiles::Descriptors& blocks,
                     int64_t samples, int64_t budget)
    : table_(table), blocks_(blocks, budget) {
  if (offset_of(samples) > largest_file_allowed()) {
    throw Error("files may not be so large (ulimit -f)");
  }
}

std::optional<CacheTier::Entry> CacheTier::find(int64_t index) const {
  Entry entry;
  const bool is_there = pread(table_.get(), &entry, kEntryBytes, offset_of(index)) == kEntryBytes;
  return is_there && entry.size != 0 ? std::optional(entry) : std::nullopt;
}

std::optional<Array> CacheTier::read(int64_t index, const Entry& entry) const {
  if (entry.size <= 0 || entry.size > kLargestCachedBlock ||
      entry.size > blocks_.bytes_from(entry.position)) {
    return std::nullopt;
  }
  Array block(DType::kUint8, {entry.size});
  const iovec part{block.data(), block.byte_size()};
  if (!blocks_.read(entry.position, {&part, 1})) return std::nullopt;
  if (checksum(index, entry.stamp, block) != entry.checksum) return std::nullopt;
  return block;
}

bool CacheTier::add(int64_t index, uint64_t stamp, const Array& block) {
  if (is_full()) return false;
  const Claim claim(*this, index);
  if (claim.is_refused()) return true;
  const std::optional<Entry> old = find(index);
  return (old && old->stamp == stamp && read(index, *old)) ||
         append(index, {0, block.size(), stamp, checksum(index, stamp, block)}, block);
}

bool CacheTier::append(int64_t index, Entry entry, const Array& block) {
  using enum AppendFiles::Status;
  const iovec part{block.data(), block.byte_size()};
  AppendFiles::Result result = entry.size > kLargestCachedBlock ? AppendFiles::Result{kOverBudget}
                                                                : blocks_.append({&part, 1});
  if (result.status == kOverBudget) {
    ++rejections_in_a_row_;
    return false;
  }
  if (result.status == kOverFileLimit) return give_up("files may not be so large");
  if (result.status == kDiskNearlyFull) return give_up("the disk is nearly full");
  if (result.status == kWritten) {
    // A tier that another thread has closed meanwhile stays closed.
    if (int count = rejections_in_a_row_; count > 0 && count < kRejectionsWhenFull) {
      rejections_in_a_row_.compare_exchange_strong(count, 0);
    }
    entry.position = result.position;
    const std::string_view bytes(reinterpret_cast<const char*>(&entry), kEntryBytes);
    if (write_at(table_, offset_of(index), bytes)) return true;
    result.error_number = errno;
  }
  return give_up("its file cannot be written: " +
                 std::generic_category().message(result.error_number));
}

bool CacheTier::give_up(std::string problem) {
  const std::scoped_lock lock(problem_mutex_);
  problem_ = std::move(problem);
  rejections_in_a_row_ = kRejectionsWhenFull;
  return false;
}

bool CacheTier::is_full() const { return rejections_in_a_row_ >= kRejectionsWhenFull; }

std::string CacheTier::problem() const {
  const std::scoped_lock lock(problem_mutex_);
  return problem_;
}

}  // namespace feedline
