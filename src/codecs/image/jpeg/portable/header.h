#pragma once

#include "codecs/image/jpeg/portable/base.h"

// Reads the header of the JPEGs that feedline's own decoders take: 8-bit, Huffman-coded, gray or
// YCbCr, with chroma at full or half resolution, and progressive or in one scan. It declines all
// else, and whatever is unusual in any way, so it never accepts what libjpeg would refuse.

enum {
  FL_JPEG_MAX_COMPONENTS = 3,
  FL_JPEG_MAX_MCU_BLOCKS = 10,
  FL_JPEG_MAX_SIDE = 65500,
  /// A position in bits must fit 32 bits.
  FL_JPEG_MAX_BYTES = (1 << 29) - 1,
};

/// One colour component. Its tables are given as offsets into the file.
typedef struct FlJpegComponent {
  uint8_t blocks_across;  ///< The component's blocks in one MCU, across and down.
  uint8_t blocks_down;
  bool wide_quantization;  ///< Whether each quantizer has two bytes.
  uint32_t quantization;
  uint32_t dc_table;  ///< 16 counts, then the symbols.
  uint32_t ac_table;
} FlJpegComponent;

typedef struct FlJpegHeader {
  uint32_t file_bytes;
  uint32_t scan;  ///< The offset of the entropy-coded data.
  uint32_t exif;  ///< The offset of the EXIF segment's content, or 0.
  uint32_t exif_bytes;
  uint32_t width;
  uint32_t height;
  uint32_t mcus_across;
  uint32_t mcus_down;
  uint32_t mcu_blocks;
  uint32_t restart_interval;  ///< In MCUs, or 0.
  uint32_t component_count;
  FlJpegComponent components[FL_JPEG_MAX_COMPONENTS];
} FlJpegHeader;

/// What the segments before the scan have defined. An offset of 0 stands for none.
typedef struct FlJpegDefinitions {
  uint32_t frame;
  uint32_t quantization[4];
  uint32_t huffman[2][4];  ///< DC, then AC.
  bool progressive;
  bool jfif;
  bool adobe;
  uint8_t adobe_transform;
} FlJpegDefinitions;

FL_JPEG_FUNCTION uint32_t fl_jpeg_word(const uint8_t* at) { return (uint32_t)at[0] << 8 | at[1]; }

FL_JPEG_FUNCTION bool fl_jpeg_starts_with(const uint8_t* at, const char* text, uint32_t length) {
  for (uint32_t i = 0; i < length; ++i) {
    if (at[i] != (uint8_t)text[i]) return false;
  }
  return true;
}

/// Returns the `k`th value of a component's quantization table, in the order of the stream.
FL_JPEG_FUNCTION uint32_t fl_jpeg_quantizer(const uint8_t* file, const FlJpegComponent* component,
                                            uint32_t k) {
  const uint8_t* table = file + component->quantization;
  return component->wide_quantization ? fl_jpeg_word(table + 2 * k) : table[k];
}

FL_JPEG_FUNCTION uint32_t fl_jpeg_symbol_count(const uint8_t* table) {
  uint32_t count = 0;
  for (int length = 0; length < 16; ++length) count += table[length];
  return count;
}

FL_JPEG_FUNCTION bool fl_jpeg_is_valid_huffman(const uint8_t* table, bool is_dc) {
  uint32_t code = 0;
  for (int length = 1; length <= 16; ++length) {
    code = 2 * code + table[length - 1];
    if (code >= 1U << length) return false;  // No code may be all ones.
  }
  for (uint32_t i = 0, count = fl_jpeg_symbol_count(table); is_dc && i < count; ++i) {
    if (table[16 + i] > 15) return false;
  }
  return true;
}

FL_JPEG_FUNCTION bool fl_jpeg_read_quantization(const uint8_t* file, uint32_t at, uint32_t end,
                                                FlJpegDefinitions* defined) {
  while (at < end) {
    if ((file[at] & ~0x13) != 0) return false;
    defined->quantization[file[at] & 3] = at;
    at += file[at] >> 4 != 0 ? 129 : 65;
  }
  return at == end;
}

FL_JPEG_FUNCTION bool fl_jpeg_read_huffman(const uint8_t* file, uint32_t at, uint32_t end,
                                           FlJpegDefinitions* defined) {
  while (at + 17 <= end) {
    const uint32_t symbols = fl_jpeg_symbol_count(file + at + 1);
    if ((file[at] & ~0x13) != 0 || symbols > 256) return false;
    defined->huffman[file[at] >> 4][file[at] & 3] = at + 1;
    at += 17 + symbols;
  }
  return at == end;
}

FL_JPEG_FUNCTION void fl_jpeg_read_application(const uint8_t* file, uint32_t marker, uint32_t at,
                                               uint32_t length, FlJpegDefinitions* defined,
                                               FlJpegHeader* header) {
  const uint8_t* content = file + at;
  if (marker == 0xE0 && length >= 14 && fl_jpeg_starts_with(content, "JFIF", 5)) {
    defined->jfif = true;
  } else if (marker == 0xEE && length >= 12 && fl_jpeg_starts_with(content, "Adobe", 5)) {
    defined->adobe = true;
    defined->adobe_transform = content[11];
  } else if (marker == 0xE1 && header->exif == 0 && length >= 4 &&
             fl_jpeg_starts_with(content, "Exif", 4)) {
    header->exif = at;
    header->exif_bytes = length;
  }
}

/// `entry` is the component's three bytes in the frame.
FL_JPEG_FUNCTION bool fl_jpeg_read_component(const uint8_t* file, const uint8_t* entry,
                                             const FlJpegDefinitions* defined,
                                             FlJpegComponent* component) {
  if (entry[2] > 3) return false;
  const uint32_t quantization = defined->quantization[entry[2]];
  component->blocks_across = entry[1] >> 4;
  component->blocks_down = entry[1] & 15;
  component->wide_quantization = file[quantization] >> 4 != 0;
  component->quantization = quantization + 1;
  component->dc_table = component->ac_table = 0;
  return component->blocks_across - 1U < 2 && component->blocks_down - 1U < 2 && quantization != 0;
}

/// Returns the offset of Huffman table `number`, or 0 if there is no such valid table.
FL_JPEG_FUNCTION uint32_t fl_jpeg_find_huffman(const uint8_t* file,
                                               const FlJpegDefinitions* defined, bool is_dc,
                                               uint32_t number) {
  const uint32_t table = number < 4 ? defined->huffman[is_dc ? 0 : 1][number] : 0;
  return table != 0 && fl_jpeg_is_valid_huffman(file + table, is_dc) ? table : 0;
}

/// `entries` are the three components' bytes in the frame.
FL_JPEG_FUNCTION bool fl_jpeg_is_plain_ycbcr(const uint8_t* entries,
                                             const FlJpegDefinitions* defined,
                                             const FlJpegHeader* header) {
  const FlJpegComponent* parts = header->components;
  if (entries[0] == entries[3] || entries[0] == entries[6] || entries[3] == entries[6] ||
      entries[4] != entries[7] || parts[1].blocks_across > parts[0].blocks_across ||
      parts[1].blocks_down > parts[0].blocks_down) {
    return false;
  }
  if (defined->jfif) return true;
  if (defined->adobe) return defined->adobe_transform != 0;
  return entries[0] != 'R' || entries[3] != 'G' || entries[6] != 'B';
}

/// Fills in the image's size, its components and their quantization tables.
FL_JPEG_FUNCTION bool fl_jpeg_read_frame(const uint8_t* file, const FlJpegDefinitions* defined,
                                         FlJpegHeader* header) {
  if (defined->frame == 0) return false;
  const uint8_t* frame = file + defined->frame;
  const uint32_t count = frame[5];
  if (frame[0] != 8 || (count != 1 && count != 3)) return false;
  header->height = fl_jpeg_word(frame + 1);
  header->width = fl_jpeg_word(frame + 3);
  header->component_count = count;
  header->mcu_blocks = 0;
  for (uint32_t c = 0; c < count; ++c) {
    FlJpegComponent* part = &header->components[c];
    if (!fl_jpeg_read_component(file, frame + 6 + 3 * c, defined, part)) return false;
    // The MCU of a lone component is one block, whatever the frame says.
    if (count == 1) part->blocks_across = part->blocks_down = 1;
    header->mcu_blocks += part->blocks_across * part->blocks_down;
  }
  header->mcus_across = fl_jpeg_divide_up(header->width, 8U * header->components[0].blocks_across);
  header->mcus_down = fl_jpeg_divide_up(header->height, 8U * header->components[0].blocks_down);
  return header->width - 1 < FL_JPEG_MAX_SIDE && header->height - 1 < FL_JPEG_MAX_SIDE &&
         header->mcu_blocks <= FL_JPEG_MAX_MCU_BLOCKS &&
         (count == 1 || fl_jpeg_is_plain_ycbcr(frame + 6, defined, header));
}

/// Reads the segments from offset `at` up to the next scan, and sets `header->scan`. Returns the
/// offset of that scan's parameters, or 0 if the file is declined.
FL_JPEG_FUNCTION uint32_t fl_jpeg_read_segments(const uint8_t* file, uint32_t at,
                                                FlJpegDefinitions* defined, FlJpegHeader* header) {
  while (at + 4 <= header->file_bytes && file[at] == 0xFF) {
    const uint32_t marker = file[at + 1];
    if (marker == 0xFF) {  // A fill byte.
      ++at;
      continue;
    }
    const uint32_t end = at + 2 + fl_jpeg_word(file + at + 2);
    at += 4;
    if (end < at || end > header->file_bytes) return 0;
    const uint32_t length = end - at;

    if (marker == 0xDA) {
      header->scan = end;
      return length >= 6 && length == 4 + 2U * file[at] ? at : 0;
    }
    if (marker >= 0xC0 && marker <= 0xC2) {
      if (defined->frame != 0 || length < 6 || length != 6 + 3U * file[at + 5]) return 0;
      defined->frame = at;
      defined->progressive = marker == 0xC2;
    } else if (marker == 0xDB) {
      if (!fl_jpeg_read_quantization(file, at, end, defined)) return 0;
    } else if (marker == 0xC4) {
      if (!fl_jpeg_read_huffman(file, at, end, defined)) return 0;
    } else if (marker == 0xDD && length == 2) {
      header->restart_interval = fl_jpeg_word(file + at);
    } else if (marker >> 4 == 0xE || marker == 0xFE) {
      fl_jpeg_read_application(file, marker, at, length, defined, header);
    } else {
      return 0;
    }
    at = end;
  }
  return 0;
}

/// Reads all that comes before the first scan, into `defined`, which must start as zeros, and
/// `header`. Returns the offset of that scan's parameters, or 0 if the file is declined.
FL_JPEG_FUNCTION uint32_t fl_jpeg_read_start(const uint8_t* file, uint64_t bytes,
                                             FlJpegDefinitions* defined, FlJpegHeader* header) {
  if (bytes < 2 || bytes > FL_JPEG_MAX_BYTES || fl_jpeg_word(file) != 0xFFD8) return 0;
  header->file_bytes = (uint32_t)bytes;
  header->exif = header->exif_bytes = header->restart_interval = 0;
  const uint32_t parameters = fl_jpeg_read_segments(file, 2, defined, header);
  return parameters != 0 && fl_jpeg_read_frame(file, defined, header) ? parameters : 0;
}

/// Parses the header, and returns whether the file is sequential and feedline's own decoder takes
/// it. If so, every table in `header` lies within the file.
FL_JPEG_FUNCTION bool fl_jpeg_read_header(const uint8_t* file, uint64_t bytes,
                                          FlJpegHeader* header) {
  FlJpegDefinitions defined = {0, {0}, {{0}}, false, false, false, 0};
  const uint32_t parameters = fl_jpeg_read_start(file, bytes, &defined, header);
  if (parameters == 0 || defined.progressive || file[parameters] != header->component_count ||
      !fl_jpeg_starts_with(file + header->scan - 3, "\0\x3F", 3)) {
    return false;
  }
  for (uint32_t c = 0; c < header->component_count; ++c) {
    const uint8_t* selectors = file + parameters + 1 + 2 * c;
    FlJpegComponent* part = &header->components[c];
    part->dc_table = fl_jpeg_find_huffman(file, &defined, true, selectors[1] >> 4);
    part->ac_table = fl_jpeg_find_huffman(file, &defined, false, selectors[1] & 15);
    if (selectors[0] != file[defined.frame + 6 + 3 * c] || part->dc_table == 0 ||
        part->ac_table == 0) {
      return false;
    }
  }
  return true;
}
