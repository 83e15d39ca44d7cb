#include "order/streams/rewindable_reader.h"

namespace feedline {
namespace {

// Behind a Filter that keeps few samples, a batch may span any number of them.
constexpr int64_t kMostBytesKept = 256 << 20;

}  // namespace

std::optional<StreamReader::Item> RewindableReader::next() {
  if (given_ < kept_.size()) return kept_[given_++];
  std::optional<StreamReader::Item> item = reader_.next();
  if (!item) return std::nullopt;
  kept_.push_back(*item);
  kept_bytes_ += item->sample.bytes;
  ++given_;
  while (kept_bytes_ > kMostBytesKept) drop_oldest();
  return item;
}

bool RewindableReader::rewind(const StreamPosition& position) {
  const int64_t count = position.draws - oldest_.draws;
  if (count < 0 || count > std::ssize(kept_)) return false;
  if (position != (count == 0 ? oldest_ : kept_[count - 1].after)) return false;
  given_ = count;
  return true;
}

void RewindableReader::release(const StreamPosition& position) {
  while (given_ > 0 && oldest_.draws < position.draws) drop_oldest();
}

void RewindableReader::drop_oldest() {
  kept_bytes_ -= kept_.front().sample.bytes;
  oldest_ = std::move(kept_.front().after);
  kept_.pop_front();
  --given_;
}

}  // namespace feedline
