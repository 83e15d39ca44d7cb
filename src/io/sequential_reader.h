#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "io/byte_reader.h"
#include "io/inflate.h"

namespace feedline {

/// Reads bytes from front to back, each only once. A view must not start before the previous one,
/// unless `hold` has kept those bytes. Memory follows the bytes that exist, whatever is asked for.
class SequentialReader : public ByteReader {
 public:
  /// Returns `kUnknownEnd` until a view has come up short.
  int64_t end() const final { return end_; }
  std::string_view view(int64_t offset, int64_t count) final;
  /// Keeps the bytes from `offset` on, or with nothing, only those of the latest view.
  void hold(std::optional<int64_t> offset) { held_ = offset; }

  static constexpr int64_t kUnknownEnd = INT64_MAX / 2;

 protected:
  explicit SequentialReader(int64_t start) : start_(start) {}

  /// Adds the next bytes through `grow`, and returns false if there are none. `missing` is how many
  /// the caller needs.
  virtual bool fill(int64_t missing) = 0;
  /// Has `write` put `count` more bytes at the address that it gets.
  void grow(int64_t count, const std::function<void(char*)>& write);
  /// Returns the offset of the next byte to add.
  int64_t filled() const { return start_ + size_; }

 private:
  std::unique_ptr<char[]> buffer_;
  int64_t capacity_ = 0;
  int64_t start_;
  int64_t size_ = 0;
  int64_t first_needed_ = 0;
  int64_t end_ = kUnknownEnd;
  std::optional<int64_t> held_;
};

/// Reads a file as it is stored. Throws DataError if the file changes meanwhile.
class SequentialFile final : public SequentialReader {
 public:
  /// `file` must outlive the reader.
  SequentialFile(const InputFile& file, int64_t start) : SequentialReader(start), file_(file) {}

 private:
  bool fill(int64_t missing) override;

  const InputFile& file_;
  int64_t block_ = 0;
};

/// Reads what a compressed file unpacks to.
class SequentialInflater final : public SequentialReader {
 public:
  /// `packed` must outlive the reader.
  explicit SequentialInflater(ByteReader& packed) : SequentialReader(0), inflater_(packed) {}

 private:
  bool fill(int64_t missing) override;

  Inflater inflater_;
};

}  // namespace feedline
