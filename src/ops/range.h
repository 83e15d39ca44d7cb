#pragma once

#include <string_view>

#include "core/args.h"
#include "feedline/random.h"

namespace feedline {

/// The two ends of a uniform draw.
struct Range {
  double low = 0;
  double high = 0;

  double draw(Random& random) const { return random.uniform(low, high); }
};

/// The limit for either end of a range in an argument, so that no arithmetic on a draw overflows.
inline constexpr double kMaxRangeEnd = 1e6;

/// Reads (low, high).
Range read_range(const Args& args, std::string_view name, double min, double max = kMaxRangeEnd);
Range read_positive_range(const Args& args, std::string_view name);
/// Reads (low, high), or one number for that far either side of `centre`, but not below `min`.
Range read_range_around(const Args& args, std::string_view name, double centre, double min,
                        double max);

}  // namespace feedline
