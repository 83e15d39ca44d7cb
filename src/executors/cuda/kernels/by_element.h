#pragma once

#include <algorithm>

#include "executors/cuda/kernels/kernel.h"

namespace feedline::cuda {

/// The base of a kernel whose elements are independent. A block takes kTile consecutive elements.
struct ByElement {
  static constexpr int kThreads = 256;
  static constexpr int kTile = 8 * kThreads;
  using Shared = Nothing;

  static int64_t blocks(int64_t elements) { return (elements + kTile - 1) / kTile; }

  template <typename Visitor>
  static FL_GPU void visit(int64_t count, int tile, const Block<Shared>& block, Visitor element) {
    const int64_t begin = int64_t{tile} * kTile;
    const int64_t end = std::min(begin + kTile, count);
    block.each([&](int thread, Shared&) {
      for (int64_t i = begin + thread; i < end; i += kThreads) element(i);
    });
  }
};

}  // namespace feedline::cuda
