#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/args.h"
#include "feedline/sampler.h"
#include "feedline/source.h"

// The interface that each built-in sampler implements, and its registry.

namespace feedline {

/// Returns the sample at a position of one epoch. Worker threads call it concurrently and may
/// outlive the loader, so it must own what it reads.
using SampleAt = std::function<int64_t(int64_t position)>;

/// Consecutive positions in an epoch.
struct PositionRange {
  int64_t first = 0;
  int64_t size = 0;
};

/// Positions that are batched only with each other.
struct Bucket {
  PositionRange positions;
  /// The largest batch from this bucket, whatever `batch_size` says.
  int64_t batch_limit = INT64_MAX;
};

/// How a sampler's positions become batches. The order itself never depends on the batch size or
/// the world size, which lets a state be loaded with different ones.
struct Batching {
  /// Whether a step's positions go to the ranks in turn, and not in one contiguous range for each.
  bool round_robin = false;
  /// The buckets, if any. None is empty, and together they cover the epoch in order.
  std::vector<Bucket> buckets;
  /// Whether the buckets' batches are mixed at random. Otherwise each follows the one before.
  bool mixed = false;
};

/// A sampler, fitted to one source.
struct FittedSampler {
  /// The number of positions in every epoch.
  int64_t size = 0;
  /// A hash that differs if the orders differ, for the same source and seed. States store it.
  uint64_t fingerprint = 0;
  /// Makes one epoch's order.
  std::function<SampleAt(int64_t seed, int64_t epoch)> order;
  Batching batching;
};

/// A sampler's arguments. Those with a value for each sample may be arrays.
class SamplerArgs : public Args {
 public:
  SamplerArgs(std::string type, Dict values, Named<Array> arrays);

  /// Returns the array of that name, or null if there is none.
  const Array* array(std::string_view name) const { return arrays_.find(name); }
  Value spec() const;

 private:
  Named<Array> arrays_;
};

/// The base class of the built-in samplers.
class SamplerAlgorithm {
 public:
  explicit SamplerAlgorithm(SamplerArgs args) : args_(std::move(args)) {}
  virtual ~SamplerAlgorithm() = default;

  const SamplerArgs& args() const { return args_; }
  const std::string& type() const { return args_.owner(); }

  virtual bool shuffles() const { return true; }
  /// Fits the sampler to `source`. Throws ConfigError if the arguments do not suit that source.
  virtual FittedSampler fit(const Source& source) const = 0;

 private:
  SamplerArgs args_;
};

using SamplerFactory = std::shared_ptr<const SamplerAlgorithm> (*)(const SamplerArgs&);

/// Registers a type of sampler at start-up. Each sampler's file defines one.
struct SamplerRegistration {
  SamplerRegistration(std::string_view type, SamplerFactory create);
};

template <typename Rule>
std::shared_ptr<const SamplerAlgorithm> create_sampler(const SamplerArgs& args) {
  return std::make_shared<Rule>(args);
}

/// Makes a sampler from a spec such as `{"type": "Weighted", "balance": "label"}`.
Sampler sampler_from_spec(const Value& spec, Named<Array> arrays = {});

}  // namespace feedline
