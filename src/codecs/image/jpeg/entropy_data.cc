#include "codecs/image/jpeg/entropy_data.h"

#include <cstring>

#include "core/memory.h"

namespace feedline::jpeg {

EntropyData::EntropyData(Bytes file) : file_(file), memory_(allocate(file.size() + kPadding)) {
  gaps_.reserve(file.size() / 128);
}

size_t EntropyData::append_scan(size_t start, size_t most_intervals) {
  size_t at = append_interval(start);
  for (size_t restarts = 0; restarts + 1 < most_intervals; ++restarts) {
    if (at + 2 > file_.size() || file_[at + 1] != 0xD0 + restarts % 8) break;
    gaps_.insert(gaps_.end(), 2, size_);
    at = append_interval(at + 2);
  }
  std::memset(static_cast<uint8_t*>(memory_.get()) + size_, 0, kPadding);
  return at;
}

size_t EntropyData::append_interval(size_t start) {
  auto* out = static_cast<uint8_t*>(memory_.get());
  size_t at = start;
  while (at < file_.size()) {
    const Bytes rest = file_.subspan(at);
    const auto* found = static_cast<const uint8_t*>(std::memchr(rest.data(), 0xFF, rest.size()));
    const size_t plain = found != nullptr ? found - rest.data() : rest.size();
    std::memcpy(out + size_, rest.data(), plain);
    size_ += plain;
    at += plain;
    if (plain + 2 > rest.size() || rest[plain + 1] != 0) break;
    out[size_++] = 0xFF;
    gaps_.push_back(size_);
    at += 2;
  }
  interval_ends_.push_back(bits());
  return at;
}

}  // namespace feedline::jpeg
