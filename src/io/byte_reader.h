#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/file.h"

namespace feedline {

/// Random access to bytes, so that the parsers of shards work on files and on memory alike.
class ByteReader {
 public:
  virtual ~ByteReader() = default;

  /// Returns the offset just past the last byte.
  virtual int64_t end() const = 0;
  /// Returns `count` bytes from `offset`, or fewer at the end. The view is valid until the next
  /// call.
  virtual std::string_view view(int64_t offset, int64_t count) = 0;
};

class MemoryReader final : public ByteReader {
 public:
  /// `bytes` are the part of a file that begins at the offset `start`.
  explicit MemoryReader(std::string_view bytes, int64_t start = 0) : bytes_(bytes), start_(start) {}

  int64_t end() const override { return start_ + std::ssize(bytes_); }
  std::string_view view(int64_t offset, int64_t count) override {
    return offset < end() ? bytes_.substr(offset - start_, count) : "";
  }

 private:
  std::string_view bytes_;
  int64_t start_;
};

/// Reads a file through a buffer: a page at a time where the views lie far apart, and large blocks
/// where they lie close together. For a remote file, all these sizes are larger.
class FileReader final : public ByteReader {
 public:
  /// `file` must outlive the reader.
  explicit FileReader(const InputFile& file) : FileReader(file, file.size) {}
  FileReader(const InputFile& file, int64_t end) : file_(file), end_(end) {}

  int64_t end() const override { return end_; }
  std::string_view view(int64_t offset, int64_t count) override;
  /// Copies exactly these bytes: from the buffer if it has them, and otherwise straight from the
  /// file.
  void copy(int64_t offset, void* out, int64_t count) const;

 private:
  bool holds(int64_t offset, int64_t count) const {
    return offset >= block_start_ && offset + count <= block_start_ + std::ssize(block_);
  }

  const InputFile& file_;
  int64_t end_;
  std::string block_;
  int64_t block_start_ = 0;
};

}  // namespace feedline
