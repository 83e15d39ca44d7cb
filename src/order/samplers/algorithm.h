#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/args.h"
#include "feedline/sampler.h"
#include "feedline/source.h"

// What a sampler's file implements and registers.

namespace feedline {

/// The sample at each position of one epoch. Workers call it concurrently, and may outlive the
/// loader, so it must own what it reads.
using SampleAt = std::function<int64_t(int64_t position)>;

/// A run of positions.
struct PositionRange {
  int64_t first = 0;
  int64_t size = 0;
};

/// Positions that share their batches with no others.
struct Bucket {
  PositionRange positions;
  /// No batch of them is larger, whatever `batch_size` says.
  int64_t batch_limit = INT64_MAX;
};

/// How a sampler's positions become batches. The order itself never depends on the batch size or
/// the ranks, which is what lets a state load at others.
struct Batching {
  /// A step's positions go to the ranks in turn, as cards are dealt, and not in runs.
  bool round_robin = false;
  /// If there are any, none is empty, and one after another they cover the epoch.
  std::vector<Bucket> buckets;
  /// Whether the buckets' batches are mixed at random. Otherwise each follows the one before.
  bool mixed = false;
};

/// A sampler, fitted to one source.
struct FittedSampler {
  /// The positions in every epoch.
  int64_t size = 0;
  /// Differs where the orders do, for one source and seed. It goes into states.
  uint64_t fingerprint = 0;
  std::function<SampleAt(int64_t seed, int64_t epoch)> order;
  Batching batching;
};

/// Arguments, of which those with a value for each sample may be arrays.
class SamplerArgs : public Args {
 public:
  SamplerArgs(std::string type, Dict values, Named<Array> arrays);

  /// Null if there is none.
  const Array* array(std::string_view name) const { return arrays_.find(name); }
  Value spec() const;

 private:
  Named<Array> arrays_;
};

class SamplerAlgorithm {
 public:
  explicit SamplerAlgorithm(SamplerArgs args) : args_(std::move(args)) {}
  virtual ~SamplerAlgorithm() = default;

  const SamplerArgs& args() const { return args_; }
  const std::string& type() const { return args_.owner(); }

  virtual bool shuffles() const { return true; }
  /// Throws ConfigError if it does not fit the source.
  virtual FittedSampler fit(const Source& source) const = 0;

 private:
  SamplerArgs args_;
};

using SamplerFactory = std::shared_ptr<const SamplerAlgorithm> (*)(const SamplerArgs&);

/// Makes a type of sampler known. Each sampler's file has one.
struct SamplerRegistration {
  SamplerRegistration(std::string_view type, SamplerFactory create);
};

template <typename Rule>
std::shared_ptr<const SamplerAlgorithm> create_sampler(const SamplerArgs& args) {
  return std::make_shared<Rule>(args);
}

/// Reads `{"type": "Weighted", "balance": "label"}` and the like.
Sampler sampler_from_spec(const Value& spec, Named<Array> arrays = {});

}  // namespace feedline
