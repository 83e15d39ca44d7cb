#include "ops/range.h"

#include <fmt/format.h>

#include <algorithm>

namespace feedline {

Range read_range(const Args& args, std::string_view name, double min, double max) {
  const std::vector<double> ends = args.numbers(name);
  if (ends.size() != 2 || ends[0] > ends[1] || ends[0] < min || ends[1] > max) {
    args.reject(name, fmt::format("two numbers from {} to {}, the smaller first", min, max));
  }
  return {ends[0], ends[1]};
}

Range read_positive_range(const Args& args, std::string_view name) {
  return read_range(args, name, 1 / kMaxRangeEnd);
}

Range read_range_around(const Args& args, std::string_view name, double centre, double min,
                        double max) {
  if (args[name].is_list()) return read_range(args, name, min, max);
  const double reach = args.number(name, 0, max - centre);
  return {std::max(centre - reach, min), centre + reach};
}

}  // namespace feedline
