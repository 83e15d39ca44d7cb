#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/file.h"

namespace feedline {

/// What the parsers of shards read from, so that they need not know of files.
class ByteReader {
 public:
  virtual ~ByteReader() = default;

  /// The offset just past the last byte.
  virtual int64_t end() const = 0;
  /// `count` bytes, or fewer at the end. They last until the next call.
  virtual std::string_view view(int64_t offset, int64_t count) = 0;
};

class MemoryReader final : public ByteReader {
 public:
  /// `bytes` are those of a file from `start` on.
  explicit MemoryReader(std::string_view bytes, int64_t start = 0) : bytes_(bytes), start_(start) {}

  int64_t end() const override { return start_ + std::ssize(bytes_); }
  std::string_view view(int64_t offset, int64_t count) override {
    return offset < end() ? bytes_.substr(offset - start_, count) : "";
  }

 private:
  std::string_view bytes_;
  int64_t start_;
};

/// Reads a page at a time where the views lie far apart, and large blocks where they lie close.
/// For a remote file, all of these are larger.
class FileReader final : public ByteReader {
 public:
  /// `file` must outlive it.
  explicit FileReader(const InputFile& file) : FileReader(file, file.size) {}
  FileReader(const InputFile& file, int64_t end) : file_(file), end_(end) {}

  int64_t end() const override { return end_; }
  std::string_view view(int64_t offset, int64_t count) override;
  /// Exactly these bytes, from the last block if it has them, and otherwise by a read of their own.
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
