#pragma once

#include <deque>
#include <optional>

#include "order/streams/stream_reader.h"

namespace feedline {

/// A StreamReader that keeps the samples of batches which are not yet delivered. If those batches
/// are cancelled, it goes back without reading the shuffle buffer again.
class RewindableReader {
 public:
  RewindableReader(const std::shared_ptr<const Stream>& stream,
                   const StreamReader::Options& options, const StreamPosition& position)
      : reader_(stream, options, position), oldest_(position) {}

  /// See `StreamReader::next`.
  std::optional<StreamReader::Item> next();
  const ShuffleBuffer& awaited() const { return reader_.awaited(); }

  /// Goes back to `position`, and returns false if it has not kept the samples since then.
  bool rewind(const StreamPosition& position);
  /// Frees the samples before `position`.
  void release(const StreamPosition& position);

 private:
  void drop_oldest();

  StreamReader reader_;
  /// The position before the first of `kept_`.
  StreamPosition oldest_;
  std::deque<StreamReader::Item> kept_;
  int64_t kept_bytes_ = 0;
  /// How many of `kept_` lie before the current position.
  size_t given_ = 0;
};

}  // namespace feedline
