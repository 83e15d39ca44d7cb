#pragma once

#include "codecs/image/jpeg/portable/index.h"

// Huffman decoding from an entry point, with tables small enough for any device. It expects a file
// that was found clean when it was indexed. On any other it gives garbage, but stays in bounds.

typedef struct FlJpegHuffman {
  /// The next 16 bits are below limits[n] if the code has at most n + 1 bits.
  uint16_t limits[16];
  /// What to add to a code of n + 1 bits to get its symbol's number.
  int32_t offsets[16];
  uint8_t symbols[256];
} FlJpegHuffman;

FL_JPEG_FUNCTION void fl_jpeg_make_huffman(const uint8_t* table, FlJpegHuffman* huffman) {
  int32_t code = 0;
  int32_t count = 0;
  for (int n = 0; n < 16; ++n) {
    huffman->offsets[n] = count - code;
    code += table[n];
    count += table[n];
    huffman->limits[n] = (uint16_t)(code << (15 - n));
    code *= 2;
  }
  for (int32_t i = 0; i < count; ++i) huffman->symbols[i] = table[16 + i];
}

/// Matches the code at the top of the 16 bits of `ahead`, which is known to have `shortest` bits or
/// more. Returns its length times 256 plus its symbol, or 0 if there is no such code.
FL_JPEG_FUNCTION uint32_t fl_jpeg_match_code(const FlJpegHuffman* huffman, uint32_t ahead,
                                             uint32_t shortest) {
  for (uint32_t n = shortest - 1; n < 16; ++n) {
    if (ahead < huffman->limits[n]) {
      return (n + 1) << 8 | huffman->symbols[(int32_t)(ahead >> (15 - n)) + huffman->offsets[n]];
    }
  }
  return 0;
}

/// Returns the value that `size` bits stand for. A leading 0 makes it negative.
FL_JPEG_FUNCTION int32_t fl_jpeg_extend(uint32_t bits, uint32_t size) {
  return (int32_t)bits - (2 * bits < 1U << size ? (1 << size) - 1 : 0);
}

typedef struct FlJpegReader {
  const uint8_t* file;
  uint32_t at;
  uint32_t end;
  uint32_t bits;  ///< The buffered bits, starting at the top.
  uint32_t count;
  int16_t predictors[FL_JPEG_MAX_COMPONENTS];
} FlJpegReader;

/// Buffers at least 25 bits. Once a marker is reached, the new bits are zeros.
FL_JPEG_FUNCTION void fl_jpeg_fill(FlJpegReader* reader) {
  for (; reader->count <= 24; reader->count += 8) {
    if (reader->at >= reader->end) continue;
    const uint32_t byte = reader->file[reader->at];
    if (byte == 0xFF && (reader->at + 1 == reader->end || reader->file[reader->at + 1] != 0)) {
      continue;
    }
    reader->bits |= byte << (24 - reader->count);
    reader->at += byte == 0xFF ? 2 : 1;
  }
}

/// Consumes and returns `count` bits, at most 16.
FL_JPEG_FUNCTION uint32_t fl_jpeg_take(FlJpegReader* reader, uint32_t count) {
  const uint32_t taken = reader->bits >> 16 >> (16 - count);
  reader->bits <<= count;
  reader->count -= count;
  fl_jpeg_fill(reader);
  return taken;
}

/// Starts reading at `entry`. `file` may be any part of the file that holds the segment, if `entry`
/// is moved to match.
FL_JPEG_FUNCTION void fl_jpeg_enter(FlJpegReader* reader, const uint8_t* file, uint32_t bytes,
                                    const FlJpegEntry* entry) {
  reader->file = file;
  reader->at = entry->position / 8;
  reader->end = bytes;
  reader->bits = reader->count = 0;
  for (int c = 0; c < FL_JPEG_MAX_COMPONENTS; ++c) reader->predictors[c] = entry->predictors[c];
  fl_jpeg_fill(reader);
  fl_jpeg_take(reader, entry->position % 8);
}

/// Steps over the restart marker that follows the MCU just read.
FL_JPEG_FUNCTION void fl_jpeg_restart(FlJpegReader* reader) {
  const FlJpegEntry entry = {(reader->at + 2) * 8, {0}};
  fl_jpeg_enter(reader, reader->file, reader->end, &entry);
}

FL_JPEG_FUNCTION uint32_t fl_jpeg_take_symbol(FlJpegReader* reader, const FlJpegHuffman* huffman) {
  const uint32_t match = fl_jpeg_match_code(huffman, reader->bits >> 16, 1);
  fl_jpeg_take(reader, match >> 8);
  return match & 255;
}

/// Reads one block of `component`, and gives its coefficients row by row, dequantized.
FL_JPEG_FUNCTION void fl_jpeg_read_block(FlJpegReader* reader, uint32_t component,
                                         const FlJpegHuffman* dc, const FlJpegHuffman* ac,
                                         const uint16_t quantizers[64], int16_t block[64]) {
  for (int i = 0; i < 64; ++i) block[i] = 0;
  uint32_t size = fl_jpeg_take_symbol(reader, dc);
  int16_t* predictor = &reader->predictors[component];
  *predictor = (int16_t)(*predictor + fl_jpeg_extend(fl_jpeg_take(reader, size), size));
  block[0] = (int16_t)(*predictor * quantizers[0]);

  for (uint32_t k = 1; k < 64; ++k) {
    const uint32_t symbol = fl_jpeg_take_symbol(reader, ac);
    size = symbol & 15;
    k += symbol >> 4;
    if ((size == 0 && symbol != 0xF0) || k > 63) break;
    const int32_t value = fl_jpeg_extend(fl_jpeg_take(reader, size), size);
    block[fl_jpeg_unzigzag(k)] = (int16_t)(value * quantizers[k]);
  }
}
