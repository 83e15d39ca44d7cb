#pragma once

#include <memory>
#include <span>
#include <vector>

#include "feedline/loader.h"
#include "ops/sequence.h"

namespace feedline {

namespace cuda {
class Gpu;
}

/// The open places of a pipeline. Segments in equal places share one, and copies of this share all.
///
/// Where batches are delivered on a GPU, its last segment and those that may follow it are the
/// *tail*, whose results stay there. Every other segment on a device is an task. A loader that
/// shares its batches has no tail.
class Devices {
 public:
  Devices() = default;
  /// Throws DeviceError, or ConfigError if they name two GPUs.
  Devices(std::span<const Sequence::Segment> segments, const Settings& settings);

  bool empty() const { return devices_.empty(); }
  bool has_errands() const;
  bool has_tail() const { return tail_ < by_leg_.size(); }
  /// Where the segment's tasks go. Null for the CPU and the tail.
  Device* of_leg(size_t segment) const { return empty() ? nullptr : by_leg_[segment]; }
  bool starts_tail(size_t segment) const { return segment == tail_; }
  bool is_on_gpu(size_t segment) const;
  /// Where batches are delivered. Null for the CPU.
  cuda::Gpu* destination() const { return destination_; }

  // These do as a Device's, for all.
  void start() const;
  void flush(int64_t sequence) const;
  int64_t samples_ahead() const;
  Dict statistics() const;
  void stop() const;

 private:
  std::vector<std::shared_ptr<Device>> devices_;
  std::vector<Device*> by_leg_;
  Device* gpu_ = nullptr;
  cuda::Gpu* destination_ = nullptr;
  size_t tail_ = SIZE_MAX;
};

}  // namespace feedline
