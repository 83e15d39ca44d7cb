#include "io/sequential_reader.h"

#include <algorithm>
#include <cstring>

#include "core/threads/interrupt.h"
#include "feedline/error.h"

namespace feedline {

std::string_view SequentialReader::view(int64_t offset, int64_t count) {
  first_needed_ = std::min(offset, held_.value_or(offset));
  while (filled() < std::min(offset + count, end_)) {
    check_interrupt();
    if (!fill(offset + count - filled())) end_ = filled();
  }
  if (offset >= filled()) return "";
  return std::string_view(buffer_.get(), size_).substr(offset - start_, count);
}

void SequentialReader::grow(int64_t count, const std::function<void(char*)>& write) {
  if (size_ + count > capacity_) {
    const int64_t dropped = std::clamp<int64_t>(first_needed_ - start_, 0, size_);
    start_ += dropped;
    size_ -= dropped;
    // The spare room keeps the moves linear in a long sample, after which the buffer shrinks.
    const int64_t wanted = size_ + size_ / 2 + count;
    if (wanted > capacity_ || wanted < capacity_ / 8) {
      auto fresh = std::make_unique_for_overwrite<char[]>(wanted + count / 8);
      std::copy_n(buffer_.get() + dropped, size_, fresh.get());
      buffer_ = std::move(fresh);
      capacity_ = wanted + count / 8;
    } else {
      std::memmove(buffer_.get(), buffer_.get() + dropped, size_);
    }
  }
  write(buffer_.get() + size_);
  size_ += count;
}

bool SequentialFile::fill(int64_t missing) {
  // A request's latency equals the time to transfer a megabyte or two. The first blocks are small,
  // so that the first samples come soon.
  constexpr int64_t kSmallestBlock = 1 << 18;
  constexpr int64_t kLargestRemoteBlock = 1 << 22;
  constexpr int64_t kLargestRead = 1 << 25;
  block_ = std::clamp(4 * block_, kSmallestBlock,
                      file_.is_remote() ? kLargestRemoteBlock : kSmallestBlock);
  const int64_t count = std::min(std::clamp(missing, block_, kLargestRead), file_.size - filled());
  if (count <= 0) return false;
  grow(count, [&](char* out) {
    file_.read_at(filled(), out, count);
    if (file_.is_remote()) return;
    const FileStatus now = file_.current_status();
    if (now.size != file_.status.size || now.modified != file_.status.modified) {
      throw DataError("the file has changed while it was being read, or its times were set");
    }
  });
  return true;
}

bool SequentialInflater::fill(int64_t /*missing*/) {
  const std::string_view piece = inflater_.next();
  if (piece.empty()) return false;
  grow(std::ssize(piece), [&](char* out) { piece.copy(out, piece.size()); });
  return true;
}

}  // namespace feedline
