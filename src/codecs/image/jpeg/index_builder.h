#pragma once

#include <span>

#include "codecs/image/jpeg/huffman_tables.h"

namespace feedline::jpeg {

inline size_t index_bytes(const FlJpegHeader& header) {
  return size_t{fl_jpeg_index_layout(&header).entries} * FL_JPEG_ENTRY_BYTES;
}

/// Entropy-decodes the whole file to fill `index`, and returns whether the file is clean: every
/// code valid, every block and restart marker in its place, and no bit missing. Only a clean file
/// is decoded by us. libjpeg judges the others, so a verdict never depends on a crop or an index.
/// `tables` must be loaded from the file.
bool build_index(Bytes file, const FlJpegHeader& header, HuffmanTables& tables,
                 std::span<uint8_t> index);
/// The same, with tables that the thread keeps.
bool build_index(Bytes file, const FlJpegHeader& header, std::span<uint8_t> index);

}  // namespace feedline::jpeg
