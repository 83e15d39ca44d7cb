#pragma once

#include <optional>
#include <span>
#include <vector>

#include "codecs/image/jpeg/portable/index.h"
#include "feedline/array.h"
#include "store/index_store.h"

namespace feedline::pim {

/// A clean JPEG and its index, in the form that dpu/parameters/jpeg.h describes. That depends on
/// the file alone, so it can stay in MRAM for every later crop.
class PackedJpeg {
 public:
  /// Finds or builds the file's index. Nothing if the file is for libjpeg. `store` may be null.
  static std::optional<PackedJpeg> open(const Array& file, IndexStore* store);

  const FlJpegHeader& header() const { return header_; }
  const FlJpegIndexLayout& layout() const { return layout_; }
  uint64_t key() const { return key_; }
  bool has_narrow_quantizers() const;

  uint32_t entries_place() const;
  uint32_t scan_place() const;
  int64_t bytes() const;

  /// Nothing is packed until this is called.
  void write(std::span<uint8_t> out) const;

 private:
  PackedJpeg() = default;

  void write_tables(uint8_t* out) const;
  void write_scan(uint8_t* entries, std::span<uint8_t> scan) const;

  Array file_;
  FlJpegHeader header_{};
  FlJpegIndexLayout layout_{};
  uint64_t key_ = 0;
  std::vector<uint8_t> index_;
};

}  // namespace feedline::pim
