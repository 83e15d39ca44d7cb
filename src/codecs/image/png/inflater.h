#pragma once

#include <isa-l/igzip_lib.h>
#include <zlib.h>

#include <cstddef>
#include <cstdint>

#include "codecs/image/image.h"
#include "core/memory.h"

namespace feedline::png {

/// Inflates a zlib stream piece by piece, with ISA-L.
///
/// ISA-L takes incomplete Huffman codes, which zlib, and so libspng, refuses. With `verifies`, it
/// is therefore given one block at a time, whose header zlib has read first. If the blocks are
/// too small for that to pay, zlib inflates the rest itself.
class Inflater {
 public:
  /// `stream` must be shorter than 4 GB. `capacity` bytes of a piece's memory are readable.
  Inflater(Bytes stream, size_t capacity, bool verifies, Arena& arena);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  /// Returns the next `count` bytes, which last until the next call. Returns null if the stream is
  /// damaged or too short.
  const uint8_t* read(size_t count);
  /// Returns whether the stream ends here, with the right checksum. Requires `verifies`.
  bool finish();

 private:
  bool fill(size_t count);
  bool advance();
  bool start_block();
  size_t bit_position() const;

  Bytes stream_;
  bool verifies_;
  inflate_state& state_;
  z_stream zlib_{};
  /// The piece is preceded by as much earlier output as a match can reach.
  uint8_t* piece_;
  size_t history_ = 0;
  size_t blocks_ = 0;
  bool uses_zlib_ = false;
  /// Whether the stream ends when `state_` says so.
  bool runs_to_end_;
  uint32_t checksum_ = 1;
};

}  // namespace feedline::png
