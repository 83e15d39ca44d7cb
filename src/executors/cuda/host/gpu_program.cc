#include "executors/cuda/host/gpu_program.h"

#include "core/geometry.h"

namespace feedline::cuda {
namespace {

size_t bytes_of(GpuProgram::Role role, std::span<const GpuProgram::BufferSpec> buffers) {
  size_t bytes = 0;
  for (const GpuProgram::BufferSpec& buffer : buffers) {
    if (buffer.role == role) bytes += round_up(buffer.bytes, GpuProgram::kAlignment);
  }
  return bytes;
}

}  // namespace

Buffer GpuProgram::demote_output(size_t bytes) {
  const Buffer old = output();
  buffers_[output_] = {Role::kScratch, bytes};
  output_ = add({Role::kOutput}).number;
  return old;
}

size_t GpuProgram::input_bytes() const {
  size_t bytes = bytes_of(Role::kInput, buffers_);
  // In the worst case a pass is alone in its launch, whose two tables are each aligned.
  for (const Pass& pass : passes_)
    bytes += round_up(pass.kernel->job_bytes, kAlignment) + kAlignment;
  return bytes;
}

size_t GpuProgram::scratch_bytes() const { return bytes_of(Role::kScratch, buffers_); }

}  // namespace feedline::cuda
