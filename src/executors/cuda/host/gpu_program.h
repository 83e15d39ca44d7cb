#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "executors/cuda/kernels/kernel.h"

namespace feedline::cuda {

/// A position in one of a program's buffers, which have no address until it runs.
struct Buffer {
  size_t number = 0;
  size_t offset = 0;

  Buffer operator+(size_t bytes) const { return {number, offset + bytes}; }
};

/// The addresses of a program's buffers, once it runs.
struct Addresses {
  /// A pointer that converts to any pointer type.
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

/// Pinned memory that holds the inputs of several programs, and is sent to the GPU in one copy.
struct StagingBlock {
  std::shared_ptr<void> memory;
  size_t used = 0;
};

/// The work that a GPU does to compute one array: a list of buffers, and a sequence of passes over
/// them, each of which is a job for one kernel. Worker threads build programs, and the Launcher
/// runs the matching passes of many programs as one launch.
class GpuProgram {
 public:
  /// Inputs and scratch buffers start at a multiple of this. The output is aligned to its elements.
  static constexpr size_t kAlignment = 16;

  enum class Role : uint8_t { kInput, kStaged, kScratch, kOutput };
  /// Fills an input. It may be called later, on another thread, so it must own what it reads.
  using Writer = std::function<void(uint8_t* out)>;

  struct BufferSpec {
    Role role;
    size_t bytes = 0;
    Writer write = nullptr;
    std::optional<uint64_t> key = std::nullopt;
    /// The position of a staged input in the staging block.
    size_t offset = 0;
  };
  struct Pass {
    const KernelInfo* kernel;
    int64_t blocks;
    std::function<void(const Addresses&, void* job)> write_job;
  };

  /// Adds a buffer whose bytes are copied from the host. Kernels may change them.
  Buffer input(size_t bytes, Writer write) { return add({Role::kInput, bytes, std::move(write)}); }
  template <typename T>
  Buffer input(std::vector<T> values) {
    const size_t bytes = values.size() * sizeof(T);
    return input(bytes, [values = std::move(values), bytes](uint8_t* out) {
      if (bytes > 0) std::memcpy(out, values.data(), bytes);
    });
  }
  /// Adds an input that kernels only read. Programs that run together share the constants with the
  /// same `key`, which must be a hash of everything that determines the bytes.
  Buffer constant(uint64_t key, size_t bytes, Writer write) {
    return add({Role::kInput, bytes, std::move(write), key});
  }
  /// Adds an uninitialized buffer.
  Buffer scratch(size_t bytes) { return add({Role::kScratch, bytes}); }
  Buffer output() const { return {output_}; }
  /// Turns the output into a scratch buffer that further passes can read, and returns it. The
  /// program gets a new output.
  Buffer demote_output(size_t bytes);

  /// Adds a pass. `make_job(addresses)` returns the kernel's Job. Like a Writer, it may be called
  /// later.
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

  /// Returns the size of the inputs that `stage` would write: all but the constants.
  size_t bytes_to_stage() const;
  /// Writes those inputs to a block from `offset` on, and drops their writers. Call it at most
  /// once.
  void stage(std::shared_ptr<const StagingBlock> block, size_t offset);
  /// Returns the block that holds the staged inputs, or null.
  const std::shared_ptr<const StagingBlock>& staging_block() const { return staging_block_; }

  const std::vector<BufferSpec>& buffers() const { return buffers_; }
  const std::vector<Pass>& passes() const { return passes_; }

  /// Returns the most bytes that this program adds to a copy to the GPU. That includes its jobs,
  /// but not its staged inputs.
  size_t input_bytes() const;
  size_t scratch_bytes() const;

 private:
  Buffer add(BufferSpec buffer) {
    buffers_.push_back(std::move(buffer));
    return {buffers_.size() - 1};
  }

  std::vector<BufferSpec> buffers_{{Role::kOutput}};
  size_t output_ = 0;
  std::vector<Pass> passes_;
  std::shared_ptr<const StagingBlock> staging_block_;
};

}  // namespace feedline::cuda
