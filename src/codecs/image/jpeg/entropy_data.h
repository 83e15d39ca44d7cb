#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "codecs/image/image.h"

namespace feedline::jpeg {

/// A copy of a file's entropy-coded data without its stuffed zeros and restart markers, so that any
/// bit can be reached by arithmetic.
class EntropyData {
 public:
  /// This many zeros follow the data, so that a decoder need not check for the end at each symbol.
  static constexpr size_t kPadding = 2048;

  explicit EntropyData(Bytes file);

  /// Appends the scan whose data starts at offset `start` of the file. It stops at the first marker
  /// that is not the next restart marker, or after `most_intervals`. Returns that marker's offset.
  /// Scans must be appended in the file's order.
  size_t append_scan(size_t start, size_t most_intervals);

  const uint8_t* data() const { return static_cast<const uint8_t*>(memory_.get()); }
  uint32_t bits() const { return 8 * size_; }
  /// Returns the bit position at which each restart interval ends. The next one starts there.
  const std::vector<uint32_t>& interval_ends() const { return interval_ends_; }
  /// Returns, for each byte that was left out, the offset in `data` of the byte after it.
  const std::vector<uint32_t>& gaps() const { return gaps_; }

 private:
  size_t append_interval(size_t start);

  Bytes file_;
  std::shared_ptr<void> memory_;
  uint32_t size_ = 0;
  std::vector<uint32_t> interval_ends_;
  std::vector<uint32_t> gaps_;
};

/// Loads the next 8 bytes, with the first one in the top bits.
inline uint64_t load_ahead(const uint8_t* at) {
  uint64_t bytes = 0;
  __builtin_memcpy(&bytes, at, sizeof bytes);
  return __builtin_bswap64(bytes);
}

/// Returns at least 57 bits of `data` from bit `position` on, with the first one at the top.
inline uint64_t bits_at(const uint8_t* data, uint64_t position) {
  return load_ahead(data + position / 8) << position % 8;
}

}  // namespace feedline::jpeg
