#include "plan/batch_mixing.h"

namespace feedline {

std::vector<Cycle> mixing_cycles(Partner partner, int64_t items) {
  if (partner == Partner::kPrevious) return {{0, items, 1}};
  std::vector<Cycle> pairs;
  for (int64_t low = 0, high = items - 1; low <= high; ++low, --high)
    pairs.push_back({low, low < high ? 2 : 1, high - low});
  return pairs;
}

}  // namespace feedline
