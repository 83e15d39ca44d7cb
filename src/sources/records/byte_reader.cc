#include "sources/records/byte_reader.h"

#include <algorithm>

#include "core/file.h"
#include "core/interrupt.h"

namespace feedline {
namespace {

constexpr int64_t kSmallestBlock = 1 << 12;
constexpr int64_t kLargestBlock = 1 << 19;
constexpr int64_t kWidestGapToReadOver = 1 << 14;

}  // namespace

std::string_view FileReader::view(int64_t offset, int64_t count) {
  count = std::min(count, end_ - offset);
  if (count <= 0) return "";
  const int64_t block_end = block_start_ + std::ssize(block_);
  if (offset < block_start_ || offset + count > block_end) {
    check_interrupt();
    const bool close = offset >= block_start_ && offset - block_end < kWidestGapToReadOver;
    const int64_t wanted = close ? 2 * std::ssize(block_) : 0;
    const int64_t size = std::max(count, std::clamp(wanted, kSmallestBlock, kLargestBlock));
    block_start_ = offset;
    block_.resize(std::min(size, end_ - offset));
    read_at(descriptor_, offset, block_.data(), std::ssize(block_));
  }
  return std::string_view(block_).substr(offset - block_start_, count);
}

}  // namespace feedline
