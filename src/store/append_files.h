#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "core/threads/clock.h"
#include "io/descriptor.h"

namespace feedline {

/// A log that many threads and processes append to, within a budget. The kernel locks a file for
/// the whole of each write, so the log is split into several files, and each thread has its own.
///
/// A file is opened when it is first needed. All logs of a process together keep files open for at
/// most an eighth of `ulimit -n`, besides their first ones. Beyond that, threads share the files
/// that are open, and any other is opened for each read.
///
/// The files are read and written, never mapped: a mapped file that shrinks kills the process. Any
/// thread may use the log, but a forked child must not.
class AppendFiles {
 public:
  static constexpr int kFiles = 16;
  /// Opens the files by number. Any thread may call these, and both return none on failure.
  struct Opener {
    /// Opens a file, if it exists, to read it once.
    std::function<Descriptor(int number)> find;
    /// Opens or creates a file to keep it, with an open file description of its own.
    std::function<std::shared_ptr<const Descriptor>(int number)> keep;
  };

  enum class Status : uint8_t { kWritten, kOverBudget, kOverFileLimit, kDiskNearlyFull, kFailed };
  struct Result {
    Status status;
    int64_t position = 0;  ///< Encodes the file and the offset, for `read`.
    int error_number = 0;  ///< The cause of `kFailed`.
  };

  /// `first` is the file 0, as `opener.keep` would give it. An empty one reads as an empty file.
  AppendFiles(std::shared_ptr<const Descriptor> first, Opener opener, int64_t budget);
  AppendFiles(const AppendFiles&) = delete;
  AppendFiles& operator=(const AppendFiles&) = delete;
  ~AppendFiles();

  /// Appends `parts` in one piece. `other_bytes` count against the budget too.
  Result append(std::span<const iovec> parts, int64_t other_bytes = 0);
  /// Fills `parts` from any `position`, and returns whether the log has that many bytes there.
  bool read(int64_t position, std::span<const iovec> parts) const;
  /// Returns how many bytes follow any `position` in its file, which may be negative.
  int64_t bytes_from(int64_t position) const;

  /// Returns whether an open file has lost its name.
  bool has_removed_file() const;
  /// Returns the same for the file that the calling thread appends to.
  bool is_own_file_removed() const;
  /// Opens the open files again. Threads may go on using them, since they keep their descriptors.
  void reopen();

 private:
  struct alignas(64) File {
    /// Negative until the file is kept.
    std::atomic<int> descriptor = -1;
    /// Guards the file's offset and its opening. Threads meet here only if they outnumber the
    /// files.
    std::mutex mutex;
    std::shared_ptr<const Descriptor> kept;
    std::atomic<bool> cannot_be_kept = false;
  };

  /// Returns whether the file is open afterwards.
  bool try_to_keep(int number) const;
  int file_to_write() const;
  /// Returns the file's descriptor, which `temporary` may own, or -1 if there is no such file.
  int descriptor_to_read(int number, Descriptor& temporary) const;
  int64_t size_of_files() const;
  Status check_room(int64_t reserved, int64_t other_bytes);

  const Opener opener_;
  mutable std::array<File, kFiles> files_;
  const int64_t budget_;
  // The bytes that this object has promised to its threads, and those of them that are written.
  std::atomic<int64_t> reserved_ = 0;
  std::atomic<int64_t> written_ = 0;
  // The files' sizes are not read again until either of these is passed.
  std::atomic<int64_t> allowed_ = 0;
  std::atomic<Clock::time_point> allowed_until_{};
};

}  // namespace feedline
