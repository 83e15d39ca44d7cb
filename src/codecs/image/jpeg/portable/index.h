#pragma once

#include "codecs/image/jpeg/portable/header.h"

// An index gives a JPEG entry points. Each row of MCUs is cut into segments of equal length, and
// the index holds the decoder's state at the start of each, row by row. Its layout follows from the
// header alone, so it has no header of its own.

enum {  // NOLINT(performance-enum-size): C cannot choose
  FL_JPEG_ENTRY_BYTES = 10,
  /// Segments aim at this much of the file, which makes an index 3% of it.
  FL_JPEG_SEGMENT_BYTES = 320,
  FL_JPEG_MAX_SEGMENT_BLOCKS = 96,
};

typedef struct FlJpegEntry {
  /// In bits from the start of the file. It is past any restart marker, and never in a stuffed 0.
  uint32_t position;
  int16_t predictors[FL_JPEG_MAX_COMPONENTS];
} FlJpegEntry;

typedef struct FlJpegIndexLayout {
  uint32_t segment_mcus;  ///< Always even. A row's last segment may be shorter.
  uint32_t segments_across;
  uint32_t entries;
} FlJpegIndexLayout;

FL_JPEG_FUNCTION FlJpegIndexLayout fl_jpeg_index_layout(const FlJpegHeader* header) {
  const uint64_t mcus = (uint64_t)header->mcus_across * header->mcus_down;
  const uint64_t scan_bytes = header->file_bytes - header->scan + 1;
  const uint64_t pairs = (mcus * FL_JPEG_SEGMENT_BYTES + 2 * scan_bytes - 1) / (2 * scan_bytes);
  const uint32_t most_pairs = FL_JPEG_MAX_SEGMENT_BLOCKS / (2 * header->mcu_blocks);
  FlJpegIndexLayout layout;
  layout.segment_mcus = 2 * (pairs < most_pairs ? (uint32_t)pairs : most_pairs);
  layout.segments_across = fl_jpeg_divide_up(header->mcus_across, layout.segment_mcus);
  layout.entries = layout.segments_across * header->mcus_down;
  return layout;
}

// Entries are stored unaligned, with the low bytes first.

FL_JPEG_FUNCTION FlJpegEntry fl_jpeg_load_entry(const uint8_t* index, uint32_t number) {
  const uint8_t* at = index + (uint64_t)number * FL_JPEG_ENTRY_BYTES;
  FlJpegEntry entry;
  entry.position = at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
  for (int c = 0; c < FL_JPEG_MAX_COMPONENTS; ++c) {
    entry.predictors[c] = (int16_t)(at[4 + 2 * c] | at[5 + 2 * c] << 8);
  }
  return entry;
}

FL_JPEG_FUNCTION void fl_jpeg_store_entry(uint8_t* index, uint32_t number,
                                          const FlJpegEntry* entry) {
  uint8_t* at = index + (uint64_t)number * FL_JPEG_ENTRY_BYTES;
  for (int i = 0; i < 4; ++i) at[i] = (uint8_t)(entry->position >> 8 * i);
  for (int c = 0; c < FL_JPEG_MAX_COMPONENTS; ++c) {
    at[4 + 2 * c] = (uint8_t)entry->predictors[c];
    at[5 + 2 * c] = (uint8_t)((uint16_t)entry->predictors[c] >> 8);
  }
}
