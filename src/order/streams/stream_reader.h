#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "order/mixing.h"
#include "order/streams/shuffle_buffer.h"

namespace feedline {

/// Gives one rank's samples of a stream without end, from each of its parts in proportion. No call
/// waits for storage. One thread at a time may use it.
class StreamReader {
 public:
  struct Options {
    /// Set if the stream is shuffled.
    std::optional<uint64_t> seed = std::nullopt;
    /// The number of samples in the buffers of all parts together, or nothing for the default.
    std::optional<int64_t> shuffle_buffer = std::nullopt;
    /// How many samples may be asked for at once.
    int64_t burst = 1;
    /// How many bytes to read ahead, if that is more than `burst` samples.
    int64_t burst_bytes = 0;
  };

  struct Item {
    StreamSample sample;
    size_t part = 0;
    StreamPosition after;
    /// Whether the slowest part has finished a pass with this sample.
    bool ends_pass = false;
  };

  StreamReader(const std::shared_ptr<const Stream>& stream, const Options& options,
               StreamPosition position);

  /// Returns the next sample, or nothing if that is still being read. After an exception, the
  /// reader must not be used again.
  std::optional<Item> next();
  /// Returns the buffer for which `next` has returned nothing.
  const ShuffleBuffer& awaited() const { return *buffers_[part_]; }

 private:
  size_t choose_part();
  int64_t finished_passes() const;

  std::optional<uint64_t> seed_;
  StreamPosition position_;
  WeightedRoundRobin draws_;
  std::vector<std::unique_ptr<ShuffleBuffer>> buffers_;
  size_t part_ = 0;
};

}  // namespace feedline
