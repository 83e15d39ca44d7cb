#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The encodings of the integers within a page.

namespace feedline::parquet {

class PageContent;
struct PageHeader;

/// Decodes a ULEB128 number from the bytes that `next_byte` returns, unless it is too long.
template <typename NextByte>
std::optional<uint64_t> decode_varint(const NextByte& next_byte) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = next_byte();
    number |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  return std::nullopt;
}

/// Decodes the hybrid of run lengths and bit packing, in which levels and dictionary indices are
/// stored. A run takes the same time however long it is.
class RleDecoder {
 public:
  struct Run {
    uint32_t value;
    int64_t count;
  };

  /// `width` is at most 32. `page` is for messages, and must outlive the decoder.
  RleDecoder(std::string bytes, int width, const PageHeader& page)
      : bytes_(std::move(bytes)), width_(width), page_(page) {}

  /// Returns from 1 to `at_most` equal values. Throws DamagedPage if there are none.
  Run next(int64_t at_most);

 private:
  void start_run();
  uint32_t take_bits(int count);

  std::string bytes_;
  int width_;
  const PageHeader& page_;
  int64_t bit_ = 0;
  int64_t left_ = 0;  ///< The values left in the current run.
  bool is_packed_ = false;
  uint32_t repeated_ = 0;
};

/// Reads the DELTA_BINARY_PACKED lengths with which a DELTA_LENGTH_BYTE_ARRAY page starts.
std::vector<uint32_t> read_delta_lengths(PageContent& content);

}  // namespace feedline::parquet
