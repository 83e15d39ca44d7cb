#pragma once

#include "executors/cuda/kernels/by_element.h"
#include "executors/cuda/kernels/numbers.h"
#include "plan/batch_mixing.h"

// The kernels that assemble a batch, and those that mix its samples.

namespace feedline::cuda {

struct CopyWords : ByElement {
  struct Job {
    const void* in;
    void* out;
    int64_t count;
    int word_bytes;
  };

  static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
    visit(job.count, tile, block, [job](int64_t i) {
      store_bits(job.out, job.word_bytes, i, load_bits(job.in, job.word_bytes, i));
    });
  }
};
FL_KERNEL(CopyWords);

/// Pads an array at the end of every axis.
struct PadItem : ByElement {
  struct Sides {
    int64_t planes;
    int64_t rows;
    int64_t columns;

    constexpr int64_t count() const { return planes * rows * columns; }
  };
  struct Job {
    const void* in;
    void* out;
    Sides from;
    Sides to;
    /// The fill is the element at plane * fill_by_plane + column * fill_by_column.
    const void* fill;
    int fill_by_plane;
    int fill_by_column;
    int element_bytes;
  };

  static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
    visit(job.to.count(), tile, block, [job](int64_t i) {
      const int64_t column = i % job.to.columns;
      const int64_t row = i / job.to.columns % job.to.rows;
      const int64_t plane = i / job.to.columns / job.to.rows;
      const bool inside =
          plane < job.from.planes && row < job.from.rows && column < job.from.columns;
      const int64_t source = inside ? (plane * job.from.rows + row) * job.from.columns + column
                                    : plane * job.fill_by_plane + column * job.fill_by_column;
      store_bits(job.out, job.element_bytes, i,
                 load_bits(inside ? job.in : job.fill, job.element_bytes, source));
    });
  }
};
FL_KERNEL(PadItem);

/// Does Backend::mix in place. A thread takes one element of every item in a cycle of partners.
struct MixItems : ByElement {
  struct Job {
    void* stack;
    int64_t item_size;
    Cycle cycle;
    float own;
    float other;
    DType dtype;
  };

  static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
    visit(job.item_size, tile, block, [job](int64_t i) {
      const auto at = [&](int64_t turn) { return job.cycle.item(turn) * job.item_size + i; };
      auto before = static_cast<float>(load_float(job.stack, job.dtype, at(job.cycle.count - 1)));
      for (int64_t turn = 0; turn < job.cycle.count; ++turn) {
        const auto value = static_cast<float>(load_float(job.stack, job.dtype, at(turn)));
        store_float(job.stack, job.dtype, at(turn), value * job.own + before * job.other);
        before = value;
      }
    });
  }
};
FL_KERNEL(MixItems);

/// Does Backend::paste in place, with the same division of work as MixItems.
struct PasteItems : ByElement {
  struct Job {
    void* stack;
    int64_t item_size;
    Cycle cycle;
    Patch patch;
    int element_bytes;
  };

  static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
    visit(job.patch.runs() * job.patch.length, tile, block, [job](int64_t i) {
      const int64_t offset = job.patch.start_of(i / job.patch.length) + i % job.patch.length;
      const auto at = [&](int64_t turn) { return job.cycle.item(turn) * job.item_size + offset; };
      uint64_t before = load_bits(job.stack, job.element_bytes, at(job.cycle.count - 1));
      for (int64_t turn = 0; turn < job.cycle.count; ++turn) {
        const uint64_t value = load_bits(job.stack, job.element_bytes, at(turn));
        store_bits(job.stack, job.element_bytes, at(turn), before);
        before = value;
      }
    });
  }
};
FL_KERNEL(PasteItems);

}  // namespace feedline::cuda
