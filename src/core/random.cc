#include "feedline/random.h"

#include <Random123/philox.h>

#include <algorithm>

namespace feedline {

uint64_t Random::bits() {
  const uint64_t word = drawn_ % block_.size();
  if (word == 0) {
    const auto block =
        r123::Philox4x64()({{epoch_, position_, drawn_ / block_.size(), 0}}, {{key_[0], key_[1]}});
    std::ranges::copy(block.v, block_.begin());
  }
  ++drawn_;
  return block_[word];
}

// Not inline: a caller's compiler could fuse the multiplication and the addition.
double Random::uniform(double low, double high) { return low + (high - low) * uniform(); }

int64_t Random::below(int64_t count) {
  // The bias is count / 2^64, far too small to see.
  return static_cast<int64_t>((static_cast<__uint128_t>(bits()) * count) >> 64);
}

}  // namespace feedline
