#include "codecs/image/jpeg/entropy_data.h"

#include <cstring>

#include "codecs/image/jpeg/unstuff.h"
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
  const Unstuffed copied =
      unstuff(file_, start, file_.size(), static_cast<uint8_t*>(memory_.get()), size_, &gaps_);
  size_ = copied.size;
  interval_ends_.push_back(bits());
  return copied.stopped_at;
}

}  // namespace feedline::jpeg
