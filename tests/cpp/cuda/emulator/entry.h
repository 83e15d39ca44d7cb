#pragma once

#include <algorithm>

// Included before a kernel's header, this makes each FL_KERNEL a function that runs one block.

#define FL_KERNEL_ENTRY(Kernel)                                                           \
  extern "C" __attribute__((visibility("default"))) const emulator::Entry fl_##Kernel = { \
      Kernel::kThreads, sizeof(Kernel::Job), emulator::run_one_block<Kernel>};

#include "executors/cuda/kernels/kernel.h"

namespace feedline::cuda::emulator {

struct Entry {
  int threads;
  size_t job_bytes;
  void (*run)(const Launch& jobs, int block, ThreadOrder order);
};

template <typename Kernel>
void run_one_block(const Launch& jobs, int block, ThreadOrder order) {
  using Shared = typename Kernel::Shared;
  static_assert(sizeof(Shared) <= 48 << 10 && std::is_trivial_v<Shared>);
  // Shared memory is on the heap, where ASan guards it, and starts with garbage.
  const auto shared = std::make_unique_for_overwrite<Shared>();
  std::fill_n(reinterpret_cast<uint8_t*>(shared.get()), sizeof(Shared), 0xA5 ^ block);
  run_block<Kernel>(jobs, block, {*shared, Kernel::kThreads, order});
}

}  // namespace feedline::cuda::emulator
