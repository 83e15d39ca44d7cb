#pragma once

#include <cstddef>
#include <iterator>
#include <span>
#include <utility>

#include "feedline/random.h"

// The standard library's distributions differ between its versions, so feedline has its own.

namespace feedline {

inline bool chance(Random& random, double probability) { return random.uniform() < probability; }

template <typename Items>
void shuffle(Random& random, Items& items) {
  for (int64_t i = std::ssize(items) - 1; i > 0; --i)
    std::swap(items[i], items[random.below(i + 1)]);
}

/// Draws an index with a probability proportional to its weight. Some weight must be positive.
size_t draw_weighted(Random& random, std::span<const double> weights);
/// Draws from the normal distribution with a mean of 0 and a standard deviation of 1.
double draw_normal(Random& random);
/// Draws from Beta(alpha, alpha). `alpha` must be positive.
double draw_beta(Random& random, double alpha);

}  // namespace feedline
