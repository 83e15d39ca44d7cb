#pragma once

#include <cstdint>
#include <vector>

// Which items of a batch MixUp and CutMix combine, and which part CutMix copies.

namespace feedline {

/// Which other item of the batch each item is mixed with.
enum class Partner : uint8_t {
  kPrevious,  ///< The item before it. The first item takes the last.
  kMirror,    ///< The item at the same distance from the other end.
};

/// `count` items, `step` apart, in which each one's partner is the one before it, and the first
/// one's is the last. A cycle can be mixed in place with a copy of just one item.
struct Cycle {
  int64_t first;
  int64_t count;
  int64_t step;

  constexpr int64_t item(int64_t position) const { return first + position * step; }
};

/// Splits a batch of `items` into cycles.
std::vector<Cycle> mixing_cycles(Partner partner, int64_t items);

/// A rectangle within one item, as runs of `length` consecutive elements: one run for each row of
/// each plane. All numbers count elements.
struct Patch {
  int64_t first;
  int64_t length;
  int64_t rows;
  int64_t row_step;
  int64_t planes;
  int64_t plane_step;

  constexpr int64_t runs() const { return planes * rows; }
  constexpr int64_t start_of(int64_t run) const {
    return first + run / rows * plane_step + run % rows * row_step;
  }
};

}  // namespace feedline
