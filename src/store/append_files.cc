#include "store/append_files.h"

#include <fcntl.h>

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

}  // namespace

AppendFiles::AppendFiles(const Descriptors& descriptors, int64_t budget) : budget_(budget) {
  for (int number = 0; number < kFiles; ++number) {
    files_[number].descriptor = descriptors[number];
    fcntl(descriptors[number], F_SETFL, O_APPEND);
  }
}

AppendFiles::Descriptors AppendFiles::descriptors_of(std::span<const Descriptor, kFiles> files) {
  Descriptors descriptors{};
  std::ranges::transform(files, descriptors.begin(), &Descriptor::get);
  return descriptors;
}

int AppendFiles::own_file() {
  static std::atomic<uint64_t> threads = 0;
  // The process's id keeps the first threads of all processes from having the same file.
  thread_local const int kNumber = static_cast<int>((mix_bits(getpid()) + threads++) % kFiles);
  return kNumber;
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
  const int number = files_[own_file()].descriptor >= 0 ? own_file() : 0;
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
  for (const File& file : files_) total += size_of(file.descriptor);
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
  return position >= 0 &&
         preadv(files_[position % kFiles].descriptor, parts.data(), static_cast<int>(parts.size()),
                position / kFiles) == total_bytes(parts);
}

int64_t AppendFiles::bytes_from(int64_t position) const {
  return position < 0 ? 0 : size_of(files_[position % kFiles].descriptor) - position / kFiles;
}

void AppendFiles::replace(int number, const Descriptor& file) {
  fcntl(file.get(), F_SETFL, O_APPEND);
  const std::scoped_lock lock(files_[number].mutex);
  dup3(file.get(), files_[number].descriptor, O_CLOEXEC);
}

}  // namespace feedline
