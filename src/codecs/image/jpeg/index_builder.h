#pragma once

#include <span>

#include "codecs/image/jpeg/huffman_tables.h"

namespace feedline::jpeg {

inline size_t index_bytes(const FlJpegHeader& header) {
  return size_t{fl_jpeg_index_layout(&header).entries} * FL_JPEG_ENTRY_BYTES;
}

/// Reads the whole scan to fill `index`, and returns whether the file is clean: every
/// code is valid, every block and restart marker is in its place, and no bit is missing. feedline's
/// own decoder takes only clean files. libjpeg decodes or rejects the others, so that outcome never
/// depends on a crop or an index. `tables` must have been loaded from the file.
bool build_index(Bytes file, const FlJpegHeader& header, const HuffmanTables& tables,
                 std::span<uint8_t> index);
/// Like the above, with thread-local tables.
bool build_index(Bytes file, const FlJpegHeader& header, std::span<uint8_t> index);

}  // namespace feedline::jpeg
