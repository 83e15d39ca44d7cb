#include "io/byte_reader.h"

#include <algorithm>

#include "core/threads/interrupt.h"

namespace feedline {
namespace {

struct BlockSizes {
  int64_t smallest;
  int64_t largest;
  int64_t growth;
  int64_t widest_gap_to_read_over;
};

constexpr BlockSizes kLocal{1 << 12, 1 << 19, 2, 1 << 14};
// A request's latency equals the time to transfer a megabyte or two.
constexpr BlockSizes kRemote{1 << 18, 1 << 23, 4, 1 << 21};

}  // namespace

std::string_view FileReader::view(int64_t offset, int64_t count) {
  count = std::min(count, end_ - offset);
  if (count <= 0) return "";
  if (!holds(offset, count)) {
    check_interrupt();
    const BlockSizes& blocks = file_.is_remote() ? kRemote : kLocal;
    const int64_t gap = offset - block_start_ - std::ssize(block_);
    const bool close = offset >= block_start_ && gap < blocks.widest_gap_to_read_over;
    const int64_t wanted = close ? blocks.growth * std::ssize(block_) : 0;
    const int64_t size = std::max(count, std::clamp(wanted, blocks.smallest, blocks.largest));
    block_start_ = offset;
    block_.resize(std::min(size, end_ - offset));
    file_.read_at(offset, block_.data(), std::ssize(block_));
  }
  return std::string_view(block_).substr(offset - block_start_, count);
}

void FileReader::copy(int64_t offset, void* out, int64_t count) const {
  if (holds(offset, count)) {
    block_.copy(static_cast<char*>(out), count, offset - block_start_);
  } else {
    file_.read_at(offset, out, count);
  }
}

}  // namespace feedline
