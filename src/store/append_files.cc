#include "store/append_files.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "core/hash.h"
#include "store/cache_folder.h"
#include "store/private_files.h"

namespace feedline {
namespace {

// Other processes fill the files too. So after a check of their sizes, each process may take only
// a small part of the room that is left, and only for a short time.
constexpr int64_t kAllowancesInRoom = 64;
constexpr int64_t kLargestAllowance = 4'000'000;
constexpr std::chrono::milliseconds kAllowanceLife(10);

int64_t total_bytes(std::span<const iovec> parts) {
  size_t bytes = 0;
  for (const iovec& part : parts) bytes += part.iov_len;
  return static_cast<int64_t>(bytes);
}

// Counts the files that all logs keep open, except their first ones.
std::atomic<int64_t> kept_append_files = 0;

int64_t most_kept_append_files() {
  constexpr rlim_t kMost = 256;  // Libraries that use select() fail on numbers from 1024.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(std::min(limit.rlim_cur / 8, kMost));
}

int own_file() {
  static std::atomic<uint64_t> threads = 0;
  // The process's id keeps the first threads of all processes from having the same file.
  thread_local const int kNumber =
      static_cast<int>((mix_bits(getpid()) + threads++) % AppendFiles::kFiles);
  return kNumber;
}

}  // namespace

AppendFiles::AppendFiles(std::shared_ptr<const Descriptor> first, Opener opener, int64_t budget)
    : opener_(std::move(opener)), budget_(budget) {
  fcntl(first->get(), F_SETFL, O_APPEND);
  files_[0].descriptor = first->get();
  files_[0].kept = std::move(first);
  // This keeps the files that exist. One in memory would otherwise end with its writer.
  size_of_files();
}

AppendFiles::~AppendFiles() {
  kept_append_files -= std::count_if(files_.begin() + 1, files_.end(),
                                     [](const File& file) { return file.kept != nullptr; });
}

bool AppendFiles::try_to_keep(int number) const {
  File& file = files_[number];
  if (number == 0 || file.descriptor >= 0) return true;
  const int64_t most = most_kept_append_files();
  if (file.cannot_be_kept || kept_append_files >= most) return false;
  const std::scoped_lock lock(file.mutex);
  if (file.kept || file.cannot_be_kept) return file.kept != nullptr;
  if (++kept_append_files <= most) {
    file.kept = opener_.keep(number);
    file.cannot_be_kept = !file.kept;  // Another try might be as slow as this one.
  }
  if (!file.kept) {
    --kept_append_files;
    return false;
  }
  fcntl(file.kept->get(), F_SETFL, O_APPEND);
  file.descriptor = file.kept->get();
  return true;
}

int AppendFiles::file_to_write() const {
  int number = own_file();
  if (try_to_keep(number)) return number;
  while (number > 0 && files_[number].descriptor < 0) --number;
  return number;
}

int AppendFiles::descriptor_to_read(int number, Descriptor& temporary) const {
  if (const int kept = files_[number].descriptor; kept >= 0 || number == 0) return kept;
  temporary = opener_.find(number);
  if (temporary) try_to_keep(number);
  return temporary.get();
}

int64_t AppendFiles::size_of_files() const {
  int64_t total = 0;
  for (int number = 0; number < kFiles; ++number) total += bytes_from(number);
  return total;
}

AppendFiles::Result AppendFiles::append(std::span<const iovec> parts, int64_t other_bytes) {
  const int64_t bytes = total_bytes(parts);
  // Its reservation would make other threads' smaller parts seem not to fit.
  if (bytes > budget_) return {Status::kOverBudget};
  const int64_t reserved = reserved_ += bytes;
  if (reserved + other_bytes > allowed_ || Clock::now() > allowed_until_.load()) {
    if (const Status status = check_room(reserved, other_bytes); status != Status::kWritten) {
      allowed_ = 0;
      reserved_ -= bytes;
      return {status};
    }
  }
  const int number = file_to_write();
  File& file = files_[number];
  const std::scoped_lock lock(file.mutex);
  errno = ENOSPC;  // A short write sets no errno, and means a full disk.
  const bool is_whole =
      writev(file.descriptor, parts.data(), static_cast<int>(parts.size())) == bytes;
  written_ += bytes;
  if (!is_whole) return {.status = Status::kFailed, .error_number = errno};
  return {Status::kWritten, (lseek(file.descriptor, 0, SEEK_CUR) - bytes) * kFiles + number};
}

AppendFiles::Status AppendFiles::check_room(int64_t reserved, int64_t other_bytes) {
  // A write that ends during the loop is counted twice, which errs on the safe side.
  int64_t total = other_bytes + reserved - written_;
  total += size_of_files();
  if (total > budget_) return Status::kOverBudget;
  const int64_t limit = std::min(budget_, largest_file_allowed());
  if (total > limit) return Status::kOverFileLimit;
  if (is_nearly_full(files_[0].descriptor)) return Status::kDiskNearlyFull;
  allowed_ =
      reserved + other_bytes + std::min((limit - total) / kAllowancesInRoom, kLargestAllowance);
  allowed_until_ = Clock::now() + kAllowanceLife;
  return Status::kWritten;
}

bool AppendFiles::read(int64_t position, std::span<const iovec> parts) const {
  if (position < 0) return false;
  Descriptor temporary;
  const int file = descriptor_to_read(static_cast<int>(position % kFiles), temporary);
  return preadv(file, parts.data(), static_cast<int>(parts.size()), position / kFiles) ==
         total_bytes(parts);
}

int64_t AppendFiles::bytes_from(int64_t position) const {
  if (position < 0) return 0;
  Descriptor temporary;
  const int file = descriptor_to_read(static_cast<int>(position % kFiles), temporary);
  return (file < 0 ? 0 : size_of(file)) - position / kFiles;
}

bool AppendFiles::has_removed_file() const {
  return std::ranges::any_of(
      files_, [](const File& file) { return file.descriptor >= 0 && is_removed(*file.kept); });
}

bool AppendFiles::is_own_file_removed() const { return is_removed(*files_[file_to_write()].kept); }

void AppendFiles::reopen() {
  for (int number = 0; number < kFiles; ++number) {
    File& file = files_[number];
    const std::scoped_lock lock(file.mutex);
    file.cannot_be_kept = false;
    const std::shared_ptr<const Descriptor> fresh = file.kept ? opener_.keep(number) : nullptr;
    if (!fresh) continue;
    fcntl(fresh->get(), F_SETFL, O_APPEND);
    dup3(fresh->get(), file.descriptor, O_CLOEXEC);
  }
}

}  // namespace feedline
