#pragma once

#include "executors/pim/dpu/frame.h"
#include "executors/pim/dpu/multiply.h"
#include "executors/pim/dpu/parameters/jpeg.h"

// Huffman decoding of a scan that was found clean when it was indexed.

enum {
  FL_AC_LOOKUP_BITS = 10,
  FL_DC_LOOKUP_BITS = 7,
  /// A block has at most 64 codes of 16 bits and values of 15, and 4 bytes are read ahead.
  FL_BLOCK_BYTES = 256,
};

/// The lookup entry for the next bits of the stream. Each field is a byte, since a load costs less
/// than a shift and a mask.
typedef struct __attribute__((aligned(4))) {
  /// The length of the code and its value together. If it is 0, `advance` holds the code's length
  /// and `value` its symbol, or both are 0 for a code that is too long for the lookup.
  uint8_t bits;
  uint8_t advance;  ///< How far to move through the FlCoefficientSlots, in bytes.
  int8_t value;
} FlAction;

/// One position in a block's zigzag order.
typedef struct {
  uint16_t quantizer;
  uint8_t offset;  ///< The coefficient's offset in the block, in bytes.
  /// How many of the block's columns the coefficients up to this one touch, or 0 for the DC
  /// coefficient.
  uint8_t columns;
} FlCoefficientSlot;

typedef struct {
  FlJpegComponentTables tables;
  /// The 16 extra slots keep a run of zeros inside the array.
  FlCoefficientSlot slots[64 + 16];
  uint16_t dc_matches[1 << FL_DC_LOOKUP_BITS];
  FlAction actions[1 << FL_AC_LOOKUP_BITS];
} FlCodes;

/// Computes the same as fl_jpeg_match_code, in a loop that needs fewer registers. The result is
/// meaningless for bits that are not a valid code.
FL_INLINE uint32_t fl_match_code(const FlJpegHuffman* huffman, uint32_t ahead, uint32_t shortest) {
  uint32_t n = shortest - 1;
  while (ahead >= huffman->limits[n] && n < 15) {
    ++n;
    FL_PIN(n);
  }
  return (n + 1) << 8 | huffman->symbols[(uint8_t)((ahead >> (15 - n)) + huffman->offsets[n])];
}

FL_INLINE FlAction fl_make_action(uint32_t match, uint32_t ahead, bool narrow_quantizers) {
  const uint32_t length = match >> 8;
  const uint32_t size = match & 15;
  if (length > FL_AC_LOOKUP_BITS) return (FlAction){0, 0, 0};
  if (size == 0 || size > 7 || length + size > FL_AC_LOOKUP_BITS || !narrow_quantizers) {
    return (FlAction){0, (uint8_t)length, (int8_t)match};
  }
  const uint32_t bits = ahead >> (16 - length - size) & ((1U << size) - 1);
  return (FlAction){(uint8_t)(length + size),
                    (uint8_t)(((match >> 4 & 15) + 1) * sizeof(FlCoefficientSlot)),
                    (int8_t)fl_jpeg_extend(bits, size)};
}

/// Fills the lookup tables. All tasklets must call it once `tables` is read, and each does a part.
FL_SELDOM void fl_prepare_codes(FlCodes* codes, bool narrow_quantizers) {
  for (uint32_t k = me(); k < 64 + 16; k += NR_TASKLETS) {
    // The zigzag position at which each column is first entered.
    static const uint8_t entered[] = {1, 1, 5, 6, 14, 15, 27, 28, UINT8_MAX};
    uint8_t columns = 0;
    while (k >= entered[columns]) ++columns;
    codes->slots[k] =
        (FlCoefficientSlot){codes->tables.quantizers[k % 64],
                            (uint8_t)(fl_jpeg_unzigzag(k % 64) * sizeof(int32_t)), columns};
  }
  for (uint32_t i = me(); i < 1 << FL_DC_LOOKUP_BITS; i += NR_TASKLETS) {
    const uint32_t match = fl_match_code(&codes->tables.dc, i << (16 - FL_DC_LOOKUP_BITS), 1);
    codes->dc_matches[i] = (uint16_t)(match >> 8 <= FL_DC_LOOKUP_BITS ? match : 0);
  }
  // Codes only get longer as their bits count up.
  uint32_t shortest = 1;
  for (uint32_t i = me(); i < 1 << FL_AC_LOOKUP_BITS; i += NR_TASKLETS) {
    const uint32_t ahead = i << (16 - FL_AC_LOOKUP_BITS);
    const uint32_t match = fl_match_code(&codes->tables.ac, ahead, shortest);
    shortest = match >> 8;
    codes->actions[i] = fl_make_action(match, ahead, narrow_quantizers);
  }
}

typedef struct {
  uint32_t ahead;  ///< The next bits, starting at the highest.
  /// 16 minus the number of valid bits in `ahead`.
  int32_t lack;
  const uint16_t* next;
} FlBits;

/// Makes sure that `ahead` has at least 16 valid bits.
FL_INLINE void fl_refill(FlBits* bits) {
  if (bits->lack > 0) {
    bits->ahead |= (uint32_t)*bits->next++ << bits->lack;
    bits->lack -= 16;
  }
}

FL_INLINE void fl_drop(FlBits* bits, uint32_t count) {
  bits->ahead <<= count;
  bits->lack += (int32_t)count;
  fl_refill(bits);
}

/// Reads a coefficient of `size` bits, from 1 to 15, and extends its sign.
FL_INLINE int32_t fl_take_value(FlBits* bits, uint32_t size) {
  const uint32_t ahead = bits->ahead;
  fl_drop(bits, size);
  if ((int32_t)ahead < 0) return (int32_t)(ahead >> (32 - size));
  return -(int32_t)(~ahead >> (32 - size));
}

typedef struct FL_DMA_ALIGNED {
  uint16_t buffer[FL_JPEG_READ_BYTES / 2];
  FlBits bits;
  uint32_t place;  ///< The MRAM offset that the buffer was read from.
} FlScanReader;

FL_INLINE void fl_enter_scan(FlScanReader* reader, uint32_t scan, uint32_t position) {
  reader->place = scan + position / 64 * 8;
  fl_read(reader->place, reader->buffer, sizeof reader->buffer);
  const uint16_t* first = reader->buffer + position % 64 / 16;
  reader->bits = (FlBits){(uint32_t)*first << 16, 0, first + 1};
  fl_drop(&reader->bits, position % 16);
}

/// Skips to the next byte boundary, where the file had a restart marker.
FL_INLINE void fl_align_scan(FlScanReader* reader) {
  fl_drop(&reader->bits, (uint32_t)-reader->bits.lack % 8);
}

/// Makes sure that the buffer holds a whole block.
FL_INLINE void fl_read_ahead(FlScanReader* reader) {
  const uint32_t used = (uint32_t)((const uint8_t*)reader->bits.next - (uint8_t*)reader->buffer);
  if (FL_LIKELY(used <= FL_JPEG_READ_BYTES - FL_BLOCK_BYTES)) return;
  reader->place += used & ~7U;
  reader->bits.next = reader->buffer + used % 8 / 2;
  fl_read(reader->place, reader->buffer, sizeof reader->buffer);
}

/// Multiplies by the quantizer. The product wraps at 16 bits, as it does in the reference.
FL_INLINE int32_t fl_dequantize(int32_t value, uint32_t quantizer) {
  const int32_t high = mul8_hu_u(value, quantizer) + mul8_u_hu(value, quantizer);
  return (int16_t)(mul8_uu(value, quantizer) + (high << 8));
}

/// Decodes a block, and stores its nonzero coefficients. Returns the last one's `columns`.
FL_OUT_OF_LINE uint32_t fl_read_block(FlScanReader* reader, const FlCodes* codes,
                                      int16_t* predictor, int32_t block[64]) {
  fl_read_ahead(reader);
  FlBits bits = reader->bits;
  uint32_t match = codes->dc_matches[bits.ahead >> (32 - FL_DC_LOOKUP_BITS)];
  if (FL_UNLIKELY(match == 0)) {
    match = fl_match_code(&codes->tables.dc, bits.ahead >> 16, FL_DC_LOOKUP_BITS + 1);
  }
  fl_drop(&bits, match >> 8);
  if (match % 16 != 0) *predictor = (int16_t)(*predictor + fl_take_value(&bits, match % 16));
  block[0] = fl_dequantize(*predictor, codes->slots[0].quantizer);

  const FlAction* actions = codes->actions;
  const FlCoefficientSlot* slot = codes->slots;
  const FlCoefficientSlot* const last = slot + 63;
  while (slot < last) {
    const FlAction* action = &actions[bits.ahead >> (32 - FL_AC_LOOKUP_BITS)];
    const uint32_t count = action->bits;
    if (FL_LIKELY(count != 0)) {
      slot = (const FlCoefficientSlot*)((const uint8_t*)slot + action->advance);
      *(int32_t*)((uint8_t*)block + slot->offset) = mul8_su(action->value, slot->quantizer);
      fl_drop(&bits, count);
      continue;
    }
    uint32_t length = action->advance;
    uint32_t symbol = (uint8_t)action->value;
    if (length == 0) {
      match = fl_match_code(&codes->tables.ac, bits.ahead >> 16, FL_AC_LOOKUP_BITS + 1);
      length = match >> 8;
      symbol = match & 255;
    }
    fl_drop(&bits, length);
    if (symbol % 16 != 0) {
      slot += symbol / 16 + 1;
      const int32_t value = fl_take_value(&bits, symbol % 16);
      *(int32_t*)((uint8_t*)block + slot->offset) = fl_dequantize(value, slot->quantizer);
    } else if (symbol == 0xF0) {
      slot += 16;
    } else {
      goto ended;
    }
  }
ended:
  reader->bits = bits;
  return slot->columns;
}
