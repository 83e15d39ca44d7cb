#pragma once

#include <cstdint>
#include <vector>

// How the items of a batch are mixed.

namespace feedline {

/// Whom each item is mixed with.
enum class Partner : uint8_t {
  kPrevious,  ///< The first takes the last.
  kMirror,
};

/// Items, of which each takes from the one before it, and the first from the last.
struct Cycle {
  int64_t first;
  int64_t count;
  int64_t step;

  constexpr int64_t item(int64_t turn) const { return first + turn * step; }
};

std::vector<Cycle> mixing_cycles(Partner partner, int64_t items);

/// A box within an item, as runs of neighbouring elements.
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
