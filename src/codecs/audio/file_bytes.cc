#include "codecs/audio/file_bytes.h"

#include <algorithm>
#include <cstdio>

namespace feedline::audio {
namespace {

// The libraries ask for a few bytes at a time.
constexpr int64_t kBufferBytes = 1 << 15;
// A request's latency equals the time to transfer about a megabyte. Blocks grow while the reads are
// sequential.
constexpr int64_t kFirstRemoteBlock = 1 << 18;
constexpr int64_t kLargestRemoteBlock = 1 << 22;

}  // namespace

void FileBytes::drop_front(int64_t count) {
  count = std::min(count, size_);
  dropped_ += count;
  size_ -= count;
}

std::string FileBytes::at(int64_t offset, int64_t count) {
  std::string part(std::clamp<int64_t>(size_ - offset, 0, count), '\0');
  copy(offset, part.data(), std::ssize(part));
  return part;
}

uint64_t FileBytes::number_at(int64_t offset, int width, std::endian order) {
  std::string digits = at(offset, width);
  if (std::ssize(digits) < width) return 0;
  if (order == std::endian::little) std::ranges::reverse(digits);
  uint64_t number = 0;
  for (const char digit : digits) number = number << 8 | static_cast<uint8_t>(digit);
  return number;
}

void FileBytes::override_number(int64_t offset, int width, std::endian order, uint64_t number) {
  override_offset_ = offset;
  override_.clear();
  for (int i = 0; i < width; ++i) override_ += static_cast<char>(number >> 8 * i);
  if (order == std::endian::big) std::ranges::reverse(override_);
}

int64_t FileBytes::read(void* out, int64_t count) noexcept {
  if (failure_) return 0;  // Each further request would wait out its retries.
  try {
    const int64_t copied = copy(position_, out, count);
    position_ += copied;
    return copied;
  } catch (...) {
    failure_ = std::current_exception();
    return 0;
  }
}

int64_t FileBytes::seek(int64_t offset, int whence) noexcept {
  const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position_ : size_;
  int64_t target = 0;
  if (__builtin_add_overflow(base, offset, &target) || target < 0) return -1;
  return position_ = target;
}

void FileBytes::rethrow() const {
  if (failure_) std::rethrow_exception(failure_);
}

int64_t FileBytes::copy(int64_t offset, void* out, int64_t count) {
  count = copy_stored(offset, out, count);
  const int64_t end = std::min(offset + count, override_offset_ + std::ssize(override_));
  for (int64_t i = std::max(offset, override_offset_); i < end; ++i) {
    static_cast<char*>(out)[i - offset] = override_[i - override_offset_];
  }
  return count;
}

int64_t FileBytes::copy_stored(int64_t offset, void* out, int64_t count) {
  count = std::min(count, size_ - offset);
  if (count <= 0) return 0;
  offset += dropped_;
  if (!file_) {
    std::copy_n(bytes_.data<char>() + offset, count, static_cast<char*>(out));
    return count;
  }
  const int64_t buffer_end = buffer_offset_ + std::ssize(buffer_);
  if (offset < buffer_offset_ || offset + count > buffer_end) {
    int64_t block = kBufferBytes;
    if (file_->is_remote()) {
      const bool goes_on = offset >= buffer_offset_ && offset <= buffer_end;
      block =
          std::clamp(goes_on ? 4 * std::ssize(buffer_) : 0, kFirstRemoteBlock, kLargestRemoteBlock);
    }
    if (count >= block) {
      file_->read_at(offset, out, count);
      return count;
    }
    buffer_offset_ = offset;
    buffer_.resize(std::min(block, dropped_ + size_ - offset));
    file_->read_at(offset, buffer_.data(), std::ssize(buffer_));
  }
  std::copy_n(&buffer_[offset - buffer_offset_], count, static_cast<char*>(out));
  return count;
}

}  // namespace feedline::audio
