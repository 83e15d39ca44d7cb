#include "plan/arithmetic.h"

#include <numeric>

namespace feedline {
namespace {

ByteTable unchanged() {
  ByteTable table{};
  std::iota(table.begin(), table.end(), 0);
  return table;
}

}  // namespace

ByteTable equalizing_table(const Histogram& histogram) {
  int64_t total = 0;
  int64_t brightest = 0;
  for (const int64_t count : histogram) {
    total += count;
    if (count > 0) brightest = count;
  }
  const int64_t per_level = (total - brightest) / 255;
  if (per_level == 0) return unchanged();
  ByteTable table{};
  int64_t darker = per_level / 2;
  for (size_t value = 0; value < table.size(); darker += histogram[value++]) {
    table[value] = std::min<int64_t>(darker / per_level, 255);
  }
  return table;
}

ByteTable stretching_table(int low, int high) {
  if (high <= low) return unchanged();
  ByteTable table{};
  for (int value = 0; value < 256; ++value)
    table[value] = to_byte((value - low) * 255 / (high - low));
  return table;
}

}  // namespace feedline
