#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/args.h"
#include "plan/lazy_field.h"

// How work leaves the CPU. The engine knows only these three classes.

namespace feedline {

class IndexStore;

/// What a step asks of the place that runs it. Each asks more than the one before.
enum class Requirement : uint8_t {
  kIntegers,  ///< Primitives that integer arithmetic defines, or none.
  kFilters,   ///< Slices, resampling and spectra of audio, which fixed point can approximate.
  kFloats,
  kReusedResult,  ///< Its branches share a result, unless the place is quick to compute it for
                  ///< each.
  kValues,        ///< It must see its input before later steps can draw, so it stays on the CPU.
};

/// What is pending in one sample, ready for a device. It shares the sample's arrays.
class OffloadTask {
 public:
  struct Sender {
    /// The lowest go first.
    int64_t sequence;
    /// Any thread may call these two, even after the sender is gone.
    std::function<bool()> has_left;
    std::function<void()> on_return;
  };

  virtual ~OffloadTask() = default;

  /// Whether there is nothing to send.
  virtual bool is_empty() const = 0;
  /// `on_return` is called once, perhaps before this returns.
  virtual void send(const Sender& sender) = 0;
  /// Puts the results into the sample. What the device has not done stays pending, for the CPU, and
  /// then this returns false.
  virtual bool collect(LazySample& sample) = 0;
};

/// An open place. Any thread may use it.
class Device {
 public:
  virtual ~Device() = default;

  /// Before the first sample, on the thread that asks for it. It may be called again.
  virtual void start() {}
  /// Throws DataError for a bad sample.
  virtual std::shared_ptr<OffloadTask> prepare(LazySample& sample, Backend& cpu,
                                               IndexStore& indexes) = 0;
  /// Stops waiting for more tasks to run together with those up to `sequence`.
  virtual void flush(int64_t sequence) = 0;
  /// How many samples it takes to keep it busy.
  virtual int64_t samples_ahead() const = 0;
  virtual Dict statistics() const = 0;
  /// Ends its threads. Every task comes back, done or not.
  virtual void stop() = 0;
};

/// What a loader's settings ask of its GPU.
struct GpuSettings {
  std::optional<int> number;  ///< By default the current one.
  int64_t memory = 0;
};

/// Somewhere other than the CPU, as the user has described it.
class Place {
 public:
  virtual ~Place() = default;

  virtual Value spec() const = 0;
  virtual std::string_view name() const = 0;
  /// Why it cannot run a step that asks this, or nothing.
  virtual std::string_view why_unsupported(Requirement requirement) const = 0;
  /// A GPU can hold batches, and does a branch's share of the work again rather than wait for it.
  virtual bool is_gpu() const { return false; }
  /// Throws a DeviceError that says what is missing.
  virtual std::shared_ptr<Device> open(const GpuSettings& gpu) const = 0;
};

using PlacePtr = std::shared_ptr<const Place>;

/// Each back end that is a place has one.
struct PlaceRegistration {
  PlaceRegistration(std::string_view type, PlacePtr (*read)(const Args& spec));
};

/// From "cpu", which gives null, or "cuda", or `{"type": "Pim", ...}` and the like.
PlacePtr place_from_spec(const Value& spec);

/// Whether it is "cuda", or "cuda:" and a number.
bool is_gpu_name(std::string_view name);
/// Of such a name.
std::optional<int> gpu_number(std::string_view name);

}  // namespace feedline
