#pragma once

#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "executors/cuda/kernels/kernel.h"

namespace feedline::cuda {

/// A place in one of a recipe's buffers, which have no address yet.
struct Buffer {
  size_t number = 0;
  size_t offset = 0;

  Buffer operator+(size_t bytes) const { return {number, offset + bytes}; }
};

/// Where a recipe's buffers are, once it runs.
struct Addresses {
  /// It becomes a pointer to any type.
  struct Pointer {
    void* address;

    template <typename T>
    operator T*() const {
      return static_cast<T*>(address);
    }
  };

  std::span<uint8_t* const> starts;

  Pointer operator()(Buffer buffer) const { return {starts[buffer.number] + buffer.offset}; }
};

struct KernelInfo {
  const char* name;
  int threads;
  size_t job_bytes;
};

template <typename Kernel>
inline constexpr KernelInfo kKernelInfo{kKernelName<Kernel>, Kernel::kThreads,
                                        sizeof(typename Kernel::Job)};

/// All that a GPU does for one array: buffers, and passes over them, one after another. Workers
/// write recipes, and the executor runs the same passes of many as one launch.
class Recipe {
 public:
  /// Inputs and scratch buffers start at a multiple of this. The output is aligned to its elements.
  static constexpr size_t kAlignment = 16;

  enum class Role : uint8_t { kInput, kScratch, kOutput };
  /// It may be called later, on another thread, so it holds what it reads.
  using Writer = std::function<void(uint8_t* out)>;

  struct Need {
    Role role;
    size_t bytes = 0;
    Writer write = nullptr;
    std::optional<uint64_t> key = std::nullopt;
  };
  struct Pass {
    const KernelInfo* kernel;
    int64_t blocks;
    std::function<void(const Addresses&, void* job)> write_job;
  };

  /// Bytes that cross the bus. Kernels may change them.
  Buffer input(size_t bytes, Writer write) { return add({Role::kInput, bytes, std::move(write)}); }
  template <typename T>
  Buffer input(std::vector<T> values) {
    const size_t bytes = values.size() * sizeof(T);
    return input(bytes, [values = std::move(values), bytes](uint8_t* out) {
      if (bytes > 0) std::memcpy(out, values.data(), bytes);
    });
  }
  /// An input that kernels only read. Recipes that run together share those with the same `key`,
  /// which must be a hash of all that decides the bytes.
  Buffer constant(uint64_t key, size_t bytes, Writer write) {
    return add({Role::kInput, bytes, std::move(write), key});
  }
  /// It starts with whatever was there.
  Buffer scratch(size_t bytes) { return add({Role::kScratch, bytes}); }
  Buffer output() const { return {output_}; }
  /// Makes what was the output a scratch buffer, for further passes to read.
  Buffer demote_output(size_t bytes);

  /// `make_job(addresses)` gives the kernel's Job. It too may be called later.
  template <typename Kernel, typename MakeJob>
  void pass(int64_t blocks, MakeJob make_job) {
    using Job = typename Kernel::Job;
    static_assert(std::is_trivially_copyable_v<Job> && alignof(Job) <= kAlignment);
    if (blocks <= 0) return;
    passes_.push_back({&kKernelInfo<Kernel>, blocks,
                       [make_job = std::move(make_job)](const Addresses& at, void* out) {
                         const Job job = make_job(at);
                         std::memcpy(out, &job, sizeof job);
                       }});
  }

  const std::vector<Need>& needs() const { return needs_; }
  const std::vector<Pass>& passes() const { return passes_; }

  /// The most that it adds to what crosses the bus, with its jobs.
  size_t input_bytes() const;
  size_t scratch_bytes() const;

 private:
  Buffer add(Need need) {
    needs_.push_back(std::move(need));
    return {needs_.size() - 1};
  }

  std::vector<Need> needs_{{Role::kOutput}};
  size_t output_ = 0;
  std::vector<Pass> passes_;
};

}  // namespace feedline::cuda
