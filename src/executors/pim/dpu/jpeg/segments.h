#pragma once

#include <mutex.h>

#include "executors/pim/dpu/jpeg/huffman.h"
#include "executors/pim/dpu/jpeg/idct.h"

// Decodes the scan into a plane of samples for each component, in the scratch area. A segment is
// the run of MCUs between two entries of the index. Segments differ in cost, so each tasklet takes
// the next one when it is free.

typedef struct FL_DMA_ALIGNED {
  /// 8 rows of samples, in which the blocks of a few MCUs lie side by side. The coefficients of a
  /// skipped block are dumped here too.
  int32_t tile[8 * FL_TILE_PITCH / 4];
  int32_t block[64];
  FlScanReader reader;
} FlDecoder;

typedef struct {
  FlProducts products;
  FlCodes codes[FL_JPEG_MAX_COMPONENTS];
  FlDecoder decoders[NR_TASKLETS];
  uint32_t segments_taken;
} FlSegmentsMemory;

MUTEX_INIT(fl_segments_mutex);

/// Decodes one MCU into `column` of the tile. An MCU left of the window has a negative `column`,
/// and is skipped.
FL_INLINE void fl_decode_mcu(const FlJpegWindow* window, FlSegmentsMemory* memory,
                             FlDecoder* decoder, int16_t* predictors, int32_t column) {
  uint8_t* band = (uint8_t*)decoder->tile;
  const FlCodes* codes = memory->codes;
  const FlJpegSamples* const end = window->samples + window->components;
  for (const FlJpegSamples* part = window->samples; part != end; ++part, ++codes, ++predictors) {
    const uint32_t width = 8 * part->blocks_across;
    for (uint32_t down = part->blocks_down; down > 0; --down) {
      for (uint32_t x = 0; x < width; x += 8) {
        if (column < 0) {
          fl_read_block(&decoder->reader, codes, predictors, decoder->tile);
          continue;
        }
        uint8_t* out = band + mul8_uu(width, column) + x;
        const uint32_t columns = fl_read_block(&decoder->reader, codes, predictors, decoder->block);
        if (columns > 0) {
          fl_idct(&memory->products, decoder->block, columns, out);
        } else {
          fl_flat_idct(decoder->block, out);
        }
      }
      band += mul8_uu(width, window->tile_mcus);
    }
  }
}

/// Writes the tile to MRAM. `row` and `column` locate its first MCU, counted from the first decoded
/// MCU.
FL_OUT_OF_LINE void fl_write_tile(const FlJpegWindow* window, const FlDecoder* decoder,
                                  uint32_t row, uint32_t column, uint32_t mcus) {
  const uint8_t* band = (const uint8_t*)decoder->tile;
  const FlJpegSamples* const end = window->samples + window->components;
  for (const FlJpegSamples* part = window->samples; part != end; ++part) {
    const uint32_t pitch = part->pitch;
    // An MCU is one or two blocks each way.
    const uint32_t width_bits = 2 + part->blocks_across;
    uint32_t place = fl_job.scratch + part->place + (row * pitch << (2 + part->blocks_down)) +
                     (column << width_bits);
    for (uint32_t down = part->blocks_down; down > 0; --down) {
      for (const uint8_t* line = band; line < band + 8 * FL_TILE_PITCH; line += FL_TILE_PITCH) {
        FL_PIN(line);  // This keeps the loop from being unrolled.
        fl_write(line, place, mcus << width_bits);
        place += pitch;
      }
      band += window->tile_mcus << width_bits;
    }
  }
}

FL_OUT_OF_LINE void fl_decode_segment(const FlJpegWindow* window, FlSegmentsMemory* memory,
                                      int32_t row, int32_t segment) {
  FlDecoder* decoder = &memory->decoders[me()];
  FlJpegEntry entry;
  const uint32_t number = row * window->segments_across + segment;
  const uint8_t* stored = fl_read_unaligned(fl_job.input + window->entries + number * sizeof entry,
                                            (uint8_t*)decoder->tile, sizeof entry);
  __builtin_memcpy(&entry, __builtin_assume_aligned(stored, 4), sizeof entry);
  fl_enter_scan(&decoder->reader, fl_job.input + window->scan, entry.position);

  const int32_t first = segment * window->segment_mcus;
  const uint32_t interval = window->restart_interval;
  uint32_t until_restart = UINT32_MAX;
  if (interval != 0) until_restart = interval - (row * window->mcus_across + first) % interval;

  // From here on, columns count from the window's first.
  const int32_t origin = window->mcu_columns.begin;
  const int32_t end = fl_min(first + window->segment_mcus, window->mcu_columns.end) - origin;
  int32_t tile_start = fl_max(first - origin, 0);
  for (int32_t column = first - origin; column < end;) {
    if (until_restart-- == 0) {
      fl_align_scan(&decoder->reader);
      for (uint32_t c = 0; c < FL_JPEG_MAX_COMPONENTS; ++c) entry.predictors[c] = 0;
      until_restart = interval - 1;
    }
    fl_decode_mcu(window, memory, decoder, entry.predictors, column - tile_start);
    ++column;
    if (column == end || column - tile_start == window->tile_mcus) {
      fl_write_tile(window, decoder, row - window->mcu_rows.begin, tile_start, column - tile_start);
      tile_start = column;
    }
  }
}

FL_SELDOM void fl_prepare_decoding(const FlJpegWindow* window, FlSegmentsMemory* memory) {
  if (me() < window->components) {
    FlJpegComponentTables* tables = &memory->codes[me()].tables;
    fl_read(fl_job.input + me() * sizeof *tables, tables, sizeof *tables);
  }
  if (me() == 0) memory->segments_taken = 0;
  fl_prepare_products(&memory->products);
  int32_t* block = memory->decoders[me()].block;
  for (const int32_t* end = block + 64; block != end; ++block) {
    FL_PIN(block);  // This keeps the compiler from linking memset, which is longer.
    *block = 0;
  }
  fl_wait_for_all();
  for (uint32_t c = 0; c < window->components; ++c) {
    fl_prepare_codes(&memory->codes[c], window->narrow_quantizers);
  }
  fl_wait_for_all();
}

/// Decodes all segments of the window. All tasklets must call it. It ends with a barrier.
FL_OUT_OF_LINE void fl_decode_segments(const FlJpegWindow* window, FlSegmentsMemory* memory) {
  fl_prepare_decoding(window, memory);
  const uint32_t first = (uint32_t)window->mcu_columns.begin / window->segment_mcus;
  const uint32_t across =
      (uint32_t)(window->mcu_columns.end - 1) / window->segment_mcus + 1 - first;
  for (;;) {
    mutex_lock(fl_segments_mutex);
    const uint32_t number = memory->segments_taken++;
    mutex_unlock(fl_segments_mutex);
    const int32_t row = window->mcu_rows.begin + (int32_t)(number / across);
    if (row >= window->mcu_rows.end) break;
    fl_decode_segment(window, memory, row, (int32_t)(first + number % across));
  }
  fl_wait_for_all();
}
