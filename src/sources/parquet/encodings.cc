#include "sources/parquet/encodings.h"

#include <algorithm>
#include <cstring>
#include <protozero/varint.hpp>
#include <string_view>
#include <utility>

#include "sources/parquet/page_content.h"
#include "sources/parquet/page_header.h"

namespace feedline::parquet {
namespace {

// Returns up to 32 bits, which must lie within `bytes`.
uint32_t bits_at(std::string_view bytes, int64_t first_bit, int count) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data() + first_bit / 8, (first_bit % 8 + count + 7) / 8);
  return word >> first_bit % 8 & ((uint64_t{1} << count) - 1);
}

}  // namespace

uint32_t RleDecoder::take_bits(int count) {
  if (bit_ + count > 8 * std::ssize(bytes_)) {
    page_.fail_damaged("its levels or dictionary indices end too early");
  }
  return bits_at(bytes_, std::exchange(bit_, bit_ + count), count);
}

void RleDecoder::start_run() {
  const uint64_t head = decode_varint([&] { return take_bits(8); }).value_or(0);
  if (head < 2 || head > UINT32_MAX) page_.fail_damaged("a run has an invalid length");
  const bool is_packed = head % 2 == 1;
  left_ = static_cast<int64_t>(head / 2) * (is_packed ? 8 : 1);
  // Values of no bits are all 0, and there may be billions of them.
  is_packed_ = is_packed && width_ > 0;
  if (!is_packed_) repeated_ = take_bits((width_ + 7) / 8 * 8);
}

RleDecoder::Run RleDecoder::next(int64_t at_most) {
  if (left_ == 0) start_run();
  const Run run = is_packed_ ? Run{take_bits(width_), 1} : Run{repeated_, std::min(left_, at_most)};
  left_ -= run.count;
  return run;
}

std::vector<uint32_t> read_delta_lengths(PageContent& content) {
  constexpr int64_t kMaxLengths = 1 << 22;
  constexpr uint64_t kMaxBlockValues = 1 << 16;
  const PageHeader& page = content.page();
  const uint64_t block_values = content.read_varint();
  const uint64_t miniblocks = content.read_varint();
  const uint64_t count = content.read_varint();
  // The sums are meant to wrap around.
  auto length = static_cast<uint32_t>(protozero::decode_zigzag64(content.read_varint()));
  if (block_values == 0 || miniblocks == 0 || block_values % miniblocks != 0 ||
      block_values / miniblocks % 32 != 0 || std::cmp_greater(count, page.values)) {
    page.fail_damaged("the header of its lengths is invalid");
  }
  // Equal lengths take no bits, so a few bytes could otherwise ask for any amount of work.
  if (block_values > kMaxBlockValues ||
      std::cmp_greater(count, std::min(kMaxLengths, 64 * page.stored_size))) {
    page.fail_unsupported("it has too many values");
  }
  const auto miniblock_values = static_cast<int64_t>(block_values / miniblocks);
  std::vector<uint32_t> lengths(std::min<uint64_t>(count, 1), length);
  while (lengths.size() < count) {
    const auto least = static_cast<uint32_t>(protozero::decode_zigzag64(content.read_varint()));
    for (const uint8_t width : content.read_string(static_cast<int64_t>(miniblocks))) {
      if (lengths.size() == count) break;
      if (width > 32) page.fail_damaged("its lengths have more than 32 bits");
      const std::string packed = content.read_string(miniblock_values * width / 8);
      for (int64_t i = 0; i < miniblock_values && lengths.size() < count; ++i) {
        length += least + bits_at(packed, i * width, width);
        lengths.push_back(length);
      }
    }
  }
  return lengths;
}

}  // namespace feedline::parquet
