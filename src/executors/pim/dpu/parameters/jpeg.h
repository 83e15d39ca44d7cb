#pragma once

#include "codecs/image/jpeg/portable/entropy.h"
#include "codecs/image/jpeg/portable/pixels.h"
#include "executors/pim/dpu/parameters/resample.h"

// A JPEG in MRAM is its components' tables, an FlJpegEntry for each segment, and the scan. The scan
// has no markers and no stuffed zeros, and each two bytes are swapped, so that one load gives 16
// bits. The entries count bits from its start.

enum {  // NOLINT(performance-enum-size): C cannot choose
  /// How many bytes of the scan are read at once, and so how far past its end a read can go.
  FL_JPEG_READ_BYTES = 384,
  /// How many blocks a tasklet collects before it writes them.
  FL_JPEG_TILE_BLOCKS = 12,
};

typedef struct FL_DMA_ALIGNED {
  FlJpegHuffman dc;
  FlJpegHuffman ac;
  uint16_t quantizers[64];  ///< In zigzag order, as the stream has them.
} FlJpegComponentTables;

/// One component's samples of the decoded MCUs, in the scratch memory.
typedef struct {
  uint32_t place;
  uint32_t pitch;
  uint16_t blocks_across;  ///< The component's blocks in one MCU.
  uint16_t blocks_down;
} FlJpegSamples;

typedef struct FL_DMA_ALIGNED {
  uint32_t entries;  ///< The offsets of the entries and of the scan, from the start of the input.
  uint32_t scan;
  uint16_t mcus_across;
  uint16_t segments_across;
  uint16_t segment_mcus;
  uint16_t restart_interval;
  uint8_t tile_mcus;
  bool narrow_quantizers;  ///< Whether every quantizer fits a byte.
  uint8_t components;
  /// How many planes of the output each component fills. 3 turns gray into RGB.
  uint8_t copies;
  FlSpan mcu_rows;  ///< The MCUs that are decoded.
  FlSpan mcu_columns;
  FlJpegSamples samples[FL_JPEG_MAX_COMPONENTS];
  // The following coordinates count from the first decoded pixel.
  FlSpan y;
  FlSpan x;
  FlJpegPlane chroma;
} FlJpegWindow;

typedef struct FL_DMA_ALIGNED {
  FlJpegWindow window;
  FlResample resample;
} FlJpegResample;
