#include "core/distributions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/portable_math.h"

namespace feedline {
namespace {

double log_uniform(Random& random) { return portable::log(1 - random.uniform()); }

// Returns the logarithm of a draw from Gamma(shape), by Marsaglia and Tsang's method. For a small
// shape, the draw itself would underflow.
double draw_log_gamma(Random& random, double shape) {
  if (shape < 1) {
    const double larger = draw_log_gamma(random, shape + 1);
    return larger + log_uniform(random) / shape;
  }
  const double scale = shape - 1.0 / 3;
  while (true) {
    const double normal = draw_normal(random);
    const double root = 1 + normal / std::sqrt(9 * scale);
    if (root <= 0) continue;
    const double cube = root * root * root;
    if (log_uniform(random) < normal * normal / 2 + scale * (1 - cube + portable::log(cube))) {
      return portable::log(scale * cube);
    }
  }
}

}  // namespace

size_t draw_weighted(Random& random, std::span<const double> weights) {
  double left = random.uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  size_t last_possible = 0;  // Used if rounding leaves a remainder.
  for (size_t i = 0; i < weights.size(); left -= weights[i++]) {
    if (weights[i] == 0) continue;
    if (left < weights[i]) return i;
    last_possible = i;
  }
  return last_possible;
}

// Marsaglia's polar method.
double draw_normal(Random& random) {
  while (true) {
    const double x = random.uniform(-1, 1);
    const double y = random.uniform(-1, 1);
    const double square = x * x + y * y;
    if (square > 0 && square < 1) return x * std::sqrt(-2 * portable::log(square) / square);
  }
}

double draw_beta(Random& random, double alpha) {
  const double own = draw_log_gamma(random, alpha);
  const double other = draw_log_gamma(random, alpha);
  return 1 / (1 + portable::exp(std::clamp(other - own, -700.0, 700.0)));
}

}  // namespace feedline
