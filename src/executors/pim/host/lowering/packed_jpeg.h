#pragma once

#include <optional>
#include <span>
#include <vector>

#include "codecs/image/jpeg/portable/index.h"
#include "feedline/array.h"
#include "store/index_store.h"

namespace feedline::pim {

/// A clean JPEG and its index, in the form that dpu/parameters/jpeg.h describes. That form depends
/// only on the file, so it can stay in MRAM for every later crop.
class PackedJpeg {
 public:
  /// Finds or builds the file's index. Returns nothing if only libjpeg can decode the file. `store`
  /// may be null.
  static std::optional<PackedJpeg> open(const Array& file, IndexStore* store);

  const FlJpegHeader& header() const { return header_; }
  const FlJpegIndexLayout& layout() const { return layout_; }
  uint64_t key() const { return key_; }
  bool has_narrow_quantizers() const;

  uint32_t entries_offset() const;
  uint32_t scan_offset() const;
  int64_t bytes() const;

  /// Packs the file into `out`, which has `bytes()` bytes. No packing is done before this call.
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
