#include "codecs/image/png/unpacker.h"

#include <bit>
#include <cstring>

namespace feedline::png {
namespace {

/// For each byte, its samples of `depth` bits as one byte each.
using SpreadTable = std::array<std::array<uint8_t, 8>, 256>;

constexpr SpreadTable make_spread_table(int depth) {
  SpreadTable table{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int i = 0; i < 8 / depth; ++i) {
      table[byte][i] = byte >> (8 - depth - i * depth) & ((1 << depth) - 1);
    }
  }
  return table;
}

constexpr std::array kSpreadTables{make_spread_table(1), make_spread_table(2),
                                   make_spread_table(4)};

// Writes up to 7 bytes past the last sample.
void spread_bits(Bytes packed, int depth, uint64_t scale, uint8_t* out) {
  const SpreadTable& table = kSpreadTables[depth / 2];
  const int samples_in_byte = 8 / depth;
  for (const uint8_t byte : packed) {
    // No product exceeds 255, so nothing carries from one byte to the next.
    const uint64_t samples = std::bit_cast<uint64_t>(table[byte]) * scale;
    std::memcpy(out, &samples, sizeof samples);
    out += samples_in_byte;
  }
}

}  // namespace

Unpacker::Unpacker(const Format& format, Span columns, Output output, Arena& arena, RowSink& next)
    : format_(format),
      columns_(columns),
      output_(output),
      samples_(arena.array<uint8_t>(size_t{2} * columns.length() * format.channels + 24)),
      colors_(arena.array<uint8_t>(output.palette != nullptr ? size_t{4} * columns.length() : 0)),
      next_(next) {}

void Unpacker::add_rows(const uint8_t* rows, int64_t stride, int count) {
  if (format_.depth == 8 && output_.palette == nullptr) {
    next_.add_rows(rows + format_.row_bytes(columns_.begin), stride, count);
    return;
  }
  for (int y = 0; y < count; ++y) {
    const uint8_t* samples = samples_of(rows + y * stride);
    next_.add_rows(output_.palette != nullptr ? colors_of(samples) : samples, 0, 1);
  }
}

const uint8_t* Unpacker::samples_of(const uint8_t* row) {
  uint8_t* const out = samples_.data();
  if (format_.depth < 8) {
    const int samples_in_byte = 8 / format_.depth;
    spread_bits({row + columns_.begin / samples_in_byte, row + format_.row_bytes(columns_.end)},
                format_.depth, output_.scale, out);
    return out + columns_.begin % samples_in_byte;
  }
  const uint8_t* const in = row + format_.row_bytes(columns_.begin);
  if (format_.depth == 8) return in;
  const int64_t count = int64_t{columns_.length()} * format_.channels;
  if (output_.dtype == DType::kUint8) {
    for (int64_t i = 0; i < count; ++i) out[i] = in[2 * i];
  } else {
    for (int64_t i = 0; i < count; ++i) {
      const uint16_t sample = in[2 * i] << 8 | in[2 * i + 1];
      std::memcpy(out + 2 * i, &sample, sizeof sample);
    }
  }
  return out;
}

const uint8_t* Unpacker::colors_of(const uint8_t* indices) {
  const Palette& palette = *output_.palette;
  const int channels = output_.palette_channels;
  uint8_t* out = colors_.data();
  for (const uint8_t index : Bytes(indices, columns_.length())) {
    std::memcpy(out, palette[index].data(), 4);
    out += channels;
  }
  return colors_.data();
}

}  // namespace feedline::png
