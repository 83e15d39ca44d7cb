#pragma once

#include <map>
#include <memory>

#include "core/fail.h"
#include "order/mixing.h"
#include "order/order.h"
#include "sources/stream.h"

namespace feedline {

/// Makes each epoch's order from the settings. A sampler is asked only once for each epoch.
class EpochOrders {
 public:
  /// Throws ConfigError for a sampler that does not fit the source.
  EpochOrders(const Settings& settings, const Source& source)
      : settings_(settings),
        source_size_(as_stream(source) != nullptr ? settings.epoch_size.value_or(0)
                                                  : source.size()) {
    if (settings.sampler) fixed_ = from_indices(*settings.sampler);
    sampling_ = settings.sampler_object ? settings.sampler_object->implementation().fit(source)
                                        : fit_mixing(source, settings);
  }

  /// Returns the built-in sampler, fitted to the source, or the order of a Mix.
  const std::optional<FittedSampler>& sampling() const { return sampling_; }

  /// Sets the seed. No epoch's length or fingerprint depends on it, so those may be read earlier.
  void set_seed(int64_t seed) {
    if (seed != seed_ && sampling_) sampled_.clear();
    seed_ = seed;
  }

  /// Returns the order of `epoch`. That of a stream tells only its `epoch_size`, or 0.
  std::shared_ptr<const Order> of(int64_t epoch) {
    if (fixed_) return fixed_;
    if (!settings_.sampler_function && !sampling_) {
      return std::make_shared<Order>(source_size_, settings_.shuffle, seed_, epoch);
    }
    if (!sampled_.contains(epoch)) {
      sampled_.emplace(epoch, sampling_ ? std::make_shared<const Order>(*sampling_, seed_, epoch)
                                        : from_indices(ask_sampler(epoch)));
    }
    return sampled_.at(epoch);
  }

  /// Forgets the orders of all epochs but `epoch` and the next. The next is forgotten too if it
  /// comes from the user's function, which may return another order by the time that epoch starts.
  void move_to(int64_t epoch) {
    std::erase_if(sampled_, [&](const auto& entry) {
      return entry.first != epoch && (entry.first != epoch + 1 || !sampling_);
    });
  }

 private:
  std::vector<int64_t> ask_sampler(int64_t epoch) const {
    try {
      return settings_.sampler_function(epoch);
    } catch (const std::logic_error& error) {  // Thrown by `orders.at(epoch)` and the like.
      fail<ConfigError>("Loader: the sampler failed for epoch {}: {}", epoch, error.what());
    }
  }

  std::shared_ptr<const Order> from_indices(std::vector<int64_t> indices) const {
    return std::make_shared<Order>(std::make_shared<std::vector<int64_t>>(std::move(indices)),
                                   source_size_);
  }

  const Settings& settings_;
  int64_t source_size_;
  int64_t seed_ = 0;
  std::shared_ptr<const Order> fixed_;
  std::optional<FittedSampler> sampling_;
  std::map<int64_t, std::shared_ptr<const Order>> sampled_;
};

}  // namespace feedline
