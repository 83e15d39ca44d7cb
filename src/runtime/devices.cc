#include "runtime/devices.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "executors/cuda/host/gpu.h"

namespace feedline {

namespace {

GpuSettings gpu_settings(std::span<const Sequence::Segment> segments, const Settings& settings) {
  GpuSettings gpu{gpu_number(settings.device), settings.gpu_memory};
  for (const Sequence::Segment& segment : segments) {
    const std::optional<int> number =
        segment.place ? gpu_number(segment.place->name()) : std::nullopt;
    if (number && gpu.number && number != gpu.number) {
      fail<ConfigError>("Loader: it uses one GPU, but is given both cuda:{} and cuda:{}",
                        *gpu.number, *number);
    }
    if (number) gpu.number = number;
  }
  return gpu;
}

}  // namespace

Devices::Devices(std::span<const Sequence::Segment> segments, const Settings& settings) {
  const GpuSettings gpu = gpu_settings(segments, settings);
  if (is_gpu_name(settings.device)) {
    const auto destination = std::make_shared<cuda::Gpu>(gpu);
    devices_.push_back(destination);
    gpu_ = destination_ = destination.get();
  }
  std::map<std::string, Device*> by_spec;
  for (const Sequence::Segment& segment : segments) {
    const bool is_gpu = segment.place && segment.place->is_gpu();
    Device*& device = is_gpu ? gpu_ : by_spec[segment.place ? literal(segment.place->spec()) : ""];
    if (segment.place && device == nullptr)
      device = devices_.emplace_back(segment.place->open(gpu)).get();
    by_leg_.push_back(device);
  }
  for (size_t segment = segments.size();
       destination_ != nullptr && settings.share.empty() && segment-- > 0;) {
    if (by_leg_[segment] == gpu_) {
      tail_ = segment;
      by_leg_[segment] = nullptr;
    } else if (!segments[segment].may_follow) {
      break;
    }
  }
}

bool Devices::has_errands() const {
  return std::ranges::any_of(by_leg_, [](const Device* device) { return device != nullptr; });
}

bool Devices::is_on_gpu(size_t segment) const {
  return gpu_ != nullptr && (segment >= tail_ || by_leg_[segment] == gpu_);
}

void Devices::start() const {
  for (const auto& device : devices_) device->start();
}

void Devices::flush(int64_t sequence) const {
  for (const auto& device : devices_) device->flush(sequence);
}

int64_t Devices::samples_ahead() const {
  int64_t samples = 0;
  for (const auto& device : devices_) {
    if (std::ranges::count(by_leg_, device.get()) > 0) samples += device->samples_ahead();
  }
  return samples;
}

Dict Devices::statistics() const {
  Dict totals;
  for (const auto& device : devices_) {
    for (auto& [key, count] : device->statistics()) {
      const auto total = std::ranges::find(totals, key, &Dict::value_type::first);
      if (total == totals.end()) {
        totals.emplace_back(key, count);
      } else {
        total->second = total->second.as_int() + count.as_int();
      }
    }
  }
  return totals;
}

void Devices::stop() const {
  for (const auto& device : devices_) device->stop();
}

}  // namespace feedline
