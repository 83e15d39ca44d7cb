#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "executors/cuda/launch.h"

// A kernel is a struct like this one, which nvcc compiles for GPUs, and the tests for the CPU:
//
//   struct Invert {
//     static constexpr int kThreads = 256;
//     struct Job { const uint8_t* in; uint8_t* out; int count; };
//     using Shared = Nothing;
//     static FL_GPU void run(const Job& job, int tile, const Block<Shared>& block) {
//       block.each([&](int thread, Shared&) { ... });
//     }
//   };
//   FL_KERNEL(Invert);
//
// `tile` is the block's number within its job. `each` runs its lambda on every thread, and then
// waits for them all, so every thread must reach every `each`. `run` itself may read the job and
// constant tables. Only the lambdas may touch the images and the shared memory, and they may change
// no variable of `run`. Under these rules, a GPU can differ from the CPU only in the order of
// blocks and threads.
//
// A kernel may call the host's constexpr functions, except those that index a constexpr array at
// namespace scope, call a function that is not constexpr, or bind a reference to a constant, as
// std::min(i, kLimit) does. nvcc silently compiles these to nothing or to a trap. Copy the constant
// to a local first. tests/python/test_cuda_kernels.py looks for all three.

#ifdef __CUDACC__
#define FL_GPU __device__ __forceinline__
#define FL_UNROLL _Pragma("unroll")
#define FL_KEEP_LOOP _Pragma("unroll 1")
#else
#define FL_GPU inline
#define FL_UNROLL
#define FL_KEEP_LOOP
#endif

namespace feedline::cuda {

/// The `Shared` type of a kernel without shared memory.
struct Nothing {};

template <typename Kernel>
inline constexpr const char* kKernelName = nullptr;

#ifdef __CUDACC__

template <typename Shared>
struct Block {
  Shared& shared;

  template <typename Step>
  FL_GPU void each(Step step) const {
    step(static_cast<int>(threadIdx.x), shared);
    __syncthreads();
  }
};

template <typename T>
FL_GPU void atomic_add(T& sum, T value) {
  atomicAdd(&sum, value);
}
template <typename T>
FL_GPU void atomic_max(T& most, T value) {
  atomicMax(&most, value);
}

#else

/// Returns the numbers of a block's threads, in the order in which the CPU is to run them.
using ThreadOrder = std::span<const int> (*)(int count);

template <typename Shared>
struct Block {
  Shared& shared;
  int threads;
  ThreadOrder order;

  template <typename Step>
  void each(Step step) const {
    for (const int thread : order(threads)) step(thread, shared);
  }
};

template <typename T>
void atomic_add(T& sum, T value) {
  sum += value;
}
template <typename T>
void atomic_max(T& most, T value) {
  if (value > most) most = value;
}

#endif

template <typename Kernel>
FL_GPU void run_block(const Launch& launch, int number,
                      const Block<typename Kernel::Shared>& block) {
  int job = 0;
  for (int end = launch.job_count; end - job > 1;) {
    const int middle = (job + end) / 2;
    if (launch.first_blocks[middle] <= number) {
      job = middle;
    } else {
      end = middle;
    }
  }
  Kernel::run(static_cast<const typename Kernel::Job*>(launch.jobs)[job],
              number - launch.first_blocks[job], block);
}

}  // namespace feedline::cuda

#if defined(__CUDACC__)
#define FL_KERNEL_ENTRY(Kernel)                                                             \
  extern "C" __global__ __launch_bounds__(Kernel::kThreads) void fl_##Kernel(Launch jobs) { \
    __shared__ Kernel::Shared shared;                                                       \
    run_block<Kernel>(jobs, static_cast<int>(blockIdx.x), {shared});                        \
  }
#elif !defined(FL_KERNEL_ENTRY)
#define FL_KERNEL_ENTRY(Kernel)
#endif

/// Declares a kernel. Put it after the kernel's struct, in the namespace feedline::cuda. A header
/// that has kernels must not include another that has.
#define FL_KERNEL(Kernel) \
  FL_KERNEL_ENTRY(Kernel) \
  template <>             \
  inline constexpr const char* kKernelName<Kernel> = "fl_" #Kernel
