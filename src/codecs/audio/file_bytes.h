#pragma once

#include <bit>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "feedline/sample.h"
#include "io/file.h"

namespace feedline::audio {

/// What was learned by checking a whole file. With it, a decoder reads only what it decodes.
struct FileScan {
  int64_t frames = 0;
  /// For MP3: the offset of every `index_step`-th frame of the stream.
  std::vector<int64_t> index = {};
  int64_t index_step = 0;
};

/// A file's bytes, in memory or still on storage, with a position for the codec libraries.
class FileBytes {
 public:
  explicit FileBytes(const Field& field, std::shared_ptr<const FileScan> scan = nullptr)
      : size_(field.unread ? field.unread->size : field.array.size()),
        bytes_(field.array),
        file_(field.unread),
        scan_(std::move(scan)) {}

  int64_t size() const { return size_; }
  /// Returns the result of an earlier `Decoder::scan` of the same file, or null.
  const FileScan* earlier_scan() const { return scan_.get(); }
  /// Skips the first `count` bytes. All later offsets count from after them.
  void drop_front(int64_t count);
  /// Returns `count` bytes from `offset`, or fewer at the end of the file.
  std::string at(int64_t offset, int64_t count);
  /// Returns the unsigned integer of `width` bytes at `offset`, or 0 if the file ends too early.
  uint64_t number_at(int64_t offset, int width, std::endian order);
  /// Makes later reads find `number` at `offset`, in place of any earlier override. The file itself
  /// is not changed.
  void override_number(int64_t offset, int width, std::endian order, uint64_t number);

  // These two serve callbacks from C, which must not throw. A failure is kept for `rethrow`.
  int64_t read(void* out, int64_t count) noexcept;
  /// Moves the position, as lseek does.
  int64_t seek(int64_t offset, int whence) noexcept;
  void rethrow() const;

 private:
  int64_t copy(int64_t offset, void* out, int64_t count);
  int64_t copy_stored(int64_t offset, void* out, int64_t count);

  int64_t size_;
  int64_t dropped_ = 0;
  int64_t position_ = 0;
  Array bytes_;
  std::shared_ptr<const InputFile> file_;
  std::shared_ptr<const FileScan> scan_;
  std::vector<char> buffer_;
  int64_t buffer_offset_ = 0;
  std::string override_;
  int64_t override_offset_ = 0;
  std::exception_ptr failure_;
};

}  // namespace feedline::audio
