#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>

#include "core/threads/clock.h"
#include "io/descriptor.h"

namespace feedline {

/// A log that many threads and processes append to, within a budget. The kernel locks a file for
/// the whole of each write, so the log is split into several files, and each thread has its own.
///
/// The files are read and written, never mapped: a mapped file that shrinks kills the process. Any
/// thread may use the log, but a forked child must not.
class AppendFiles {
 public:
  static constexpr int kFiles = 16;
  using Descriptors = std::array<int, kFiles>;

  enum class Status : uint8_t { kWritten, kOverBudget, kOverFileLimit, kDiskNearlyFull, kFailed };
  struct Result {
    Status status;
    int64_t position = 0;  ///< Encodes the file and the offset, for `read`.
    int error_number = 0;  ///< The cause of `kFailed`.
  };

  /// The descriptors must outlive this object, and be its own open file descriptions. A negative
  /// one reads as an empty file, and its threads append to the first file.
  AppendFiles(const Descriptors& descriptors, int64_t budget);
  static Descriptors descriptors_of(std::span<const Descriptor, kFiles> files);

  /// Returns the number of the file that the calling thread appends to.
  static int own_file();

  /// Appends `parts` in one piece. `other_bytes` count against the budget too.
  Result append(std::span<const iovec> parts, int64_t other_bytes = 0);
  /// Fills `parts` from any `position`, and returns whether the log has that many bytes there.
  bool read(int64_t position, std::span<const iovec> parts) const;
  /// Returns how many bytes follow any `position` in its file, which may be negative.
  int64_t bytes_from(int64_t position) const;
  /// Makes `file` take the place and the descriptor of the file `number`.
  void replace(int number, const Descriptor& file);

 private:
  struct alignas(64) File {
    int descriptor = -1;
    /// Guards the file's offset. Threads meet here only if there are more of them than files.
    std::mutex mutex;
  };

  Status check_room(int64_t reserved, int64_t other_bytes);

  std::array<File, kFiles> files_;
  const int64_t budget_;
  // The bytes that this object has promised to its threads, and those of them that are written.
  std::atomic<int64_t> reserved_ = 0;
  std::atomic<int64_t> written_ = 0;
  // The files' sizes are not read again until either of these is passed.
  std::atomic<int64_t> allowed_ = 0;
  std::atomic<Clock::time_point> allowed_until_{};
};

}  // namespace feedline
