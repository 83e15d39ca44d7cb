#pragma once

#include <map>
#include <memory>

#include "core/fail.h"
#include "engine/order.h"

namespace feedline {

/// The order of each epoch, from the settings. A sampler is asked once for each.
class EpochOrders {
 public:
  /// Throws ConfigError for a sampler that does not fit the source.
  EpochOrders(const Settings& settings, const Source& source)
      : settings_(settings), source_size_(source.size()) {
    if (settings.sampler) fixed_ = from_indices(*settings.sampler);
    if (settings.sampler_object) {
      sampling_ = settings.sampler_object->implementation().fit(source, settings.seed);
    }
  }

  /// That of a built-in sampler, if there is one.
  const std::optional<Sampling>& sampling() const { return sampling_; }

  std::shared_ptr<const Order> of(int64_t epoch) {
    if (fixed_) return fixed_;
    if (!settings_.sampler_function && !sampling_) {
      return std::make_shared<Order>(source_size_, settings_.shuffle, settings_.seed, epoch);
    }
    if (!sampled_.contains(epoch)) {
      sampled_.emplace(epoch, sampling_ ? std::make_shared<const Order>(*sampling_, epoch)
                                        : from_indices(ask_sampler(epoch)));
    }
    return sampled_.at(epoch);
  }

  /// For looking ahead: null where the sampler fails, since that epoch may never come.
  std::shared_ptr<const Order> if_available(int64_t epoch) {
    if (epoch == unavailable_) return nullptr;
    try {
      return of(epoch);
    } catch (const ConfigError&) {
      unavailable_ = epoch;
      return nullptr;
    }
  }

  /// Keeps only the orders that may still be needed from `epoch` on.
  void move_to(int64_t epoch) {
    if (!sampled_.contains(epoch)) sampled_.clear();
    sampled_.erase(sampled_.begin(), sampled_.lower_bound(epoch));
  }

 private:
  std::vector<int64_t> ask_sampler(int64_t epoch) const {
    try {
      return settings_.sampler_function(epoch);
    } catch (const std::logic_error& error) {  // Such as `orders.at(epoch)` past the last one.
      fail<ConfigError>("Loader: the sampler failed for epoch {}: {}", epoch, error.what());
    }
  }

  std::shared_ptr<const Order> from_indices(std::vector<int64_t> indices) const {
    return std::make_shared<Order>(std::make_shared<std::vector<int64_t>>(std::move(indices)),
                                   source_size_);
  }

  const Settings& settings_;
  int64_t source_size_;
  std::shared_ptr<const Order> fixed_;
  std::optional<Sampling> sampling_;
  std::map<int64_t, std::shared_ptr<const Order>> sampled_;
  int64_t unavailable_ = -1;
};

}  // namespace feedline
