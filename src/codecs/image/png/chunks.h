#pragma once

#include <isa-l/crc.h>

#include <optional>

#include "codecs/image/image.h"

namespace feedline::png {

/// A view of one chunk of a PNG file.
struct Chunk {
  /// Returns the chunk after the signature.
  static std::optional<Chunk> first(Bytes file) { return starting(file.subspan(8)); }
  /// Returns nothing if no whole chunk follows.
  std::optional<Chunk> next() const { return starting(rest.subspan(length + 12)); }

  bool is(std::string_view type) const { return starts_with(rest, type, 4); }
  Bytes data() const { return rest.subspan(8, length); }
  bool has_right_crc() const {
    return crc32_gzip_refl(0, &rest[4], length + 4) == big_endian32(&rest[length + 8]);
  }

  Bytes rest;  ///< The file from this chunk on.
  size_t length;

 private:
  static std::optional<Chunk> starting(Bytes rest) {
    if (rest.size() < 12 || big_endian32(rest.data()) > rest.size() - 12) return std::nullopt;
    return Chunk{rest, big_endian32(rest.data())};
  }
};

inline std::optional<Chunk> find_chunk(Bytes file, std::string_view type) {
  std::optional<Chunk> chunk = Chunk::first(file);
  while (chunk && !chunk->is(type)) chunk = chunk->next();
  return chunk;
}

}  // namespace feedline::png
