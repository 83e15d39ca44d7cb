#pragma once

#include <map>
#include <memory>

#include "core/fail.h"
#include "order/order.h"

namespace feedline {

/// The order of each epoch, from the settings. A sampler is asked once for each.
class EpochOrders {
 public:
  /// Throws ConfigError for a sampler that does not fit the source.
  EpochOrders(const Settings& settings, const Source& source)
      : settings_(settings), source_size_(source.size()) {
    if (settings.sampler) fixed_ = from_indices(*settings.sampler);
    if (settings.sampler_object) sampling_ = settings.sampler_object->implementation().fit(source);
  }

  /// That of a built-in sampler, if there is one.
  const std::optional<FittedSampler>& sampling() const { return sampling_; }

  /// The seed changes no epoch's length or fingerprint, so those may be asked before it is set.
  void set_seed(int64_t seed) {
    if (seed != seed_ && sampling_) sampled_.clear();
    seed_ = seed;
  }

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

  /// Forgets the orders of all epochs but `epoch` and the next. The next one goes too if it comes
  /// from the user's function, which may have another to give by the time that it starts.
  void move_to(int64_t epoch) {
    std::erase_if(sampled_, [&](const auto& entry) {
      return entry.first != epoch && (entry.first != epoch + 1 || !sampling_);
    });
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
  int64_t seed_ = 0;
  std::shared_ptr<const Order> fixed_;
  std::optional<FittedSampler> sampling_;
  std::map<int64_t, std::shared_ptr<const Order>> sampled_;
};

}  // namespace feedline
