#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "feedline/array.h"
#include "io/byte_reader.h"

namespace feedline {

/// Returns whether a file that starts with `head` is compressed with GZIP, ZLIB, bzip2, xz or zstd.
/// Throws DataError for zip, lz4 and 7-Zip.
bool is_compressed(std::string_view head);

class Decompressor;

/// Decompresses any of those formats, a piece at a time.
class Inflater {
 public:
  /// `packed` must outlive the inflater, which reads it once from front to back.
  explicit Inflater(ByteReader& packed);
  ~Inflater();

  /// Returns the next piece, which is valid until the next call, or "" at the end. Throws DataError
  /// with the offset of any damage.
  std::string_view next();

 private:
  ByteReader& packed_;
  std::unique_ptr<Decompressor> (*make_)();
  /// Null between two of the file's streams.
  std::unique_ptr<Decompressor> stream_;
  std::unique_ptr<char[]> piece_;
  int64_t offset_ = 0;
};

/// Passes an `Inflater`'s pieces to `take`, and stops after `at_most` bytes.
void inflate_stream(ByteReader& packed, const std::function<void(std::string_view)>& take,
                    int64_t at_most = INT64_MAX);

/// Decompresses into memory, up to `kMaxFileBytes`.
Array inflate_bytes(std::string_view packed);

}  // namespace feedline
