#pragma once

#include "codecs/image/image.h"
#include "codecs/image/png/library_decoder.h"
#include "core/memory.h"

namespace feedline::png {

/// Turns rows as a PNG stores them into rows of plain samples, and keeps only some columns.
class Unpacker final : public RowSink {
 public:
  /// What becomes of the stored samples.
  struct Output {
    /// With uint8, a sample of 16 bits gives its high byte.
    DType dtype = DType::kUint8;
    /// Multiplies samples of fewer than 8 bits.
    int scale = 1;
    /// If given, each index becomes the first `palette_channels` of its entry.
    const Palette* palette = nullptr;
    int palette_channels = 0;
  };

  Unpacker(const Format& format, Span columns, Output output, Arena& arena, RowSink& next);

  void add_rows(const uint8_t* rows, int64_t stride, int count) override;

 private:
  const uint8_t* samples_of(const uint8_t* row);
  const uint8_t* colors_of(const uint8_t* indices);

  Format format_;
  Span columns_;
  Output output_;
  std::span<uint8_t> samples_;
  std::span<uint8_t> colors_;
  RowSink& next_;
};

}  // namespace feedline::png
