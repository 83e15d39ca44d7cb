#include "executors/cuda/host/gpu_program.h"

#include "core/geometry.h"

namespace feedline::cuda {
namespace {

using BufferSpec = GpuProgram::BufferSpec;

bool is_input(const BufferSpec& buffer) { return buffer.role == GpuProgram::Role::kInput; }
bool is_scratch(const BufferSpec& buffer) { return buffer.role == GpuProgram::Role::kScratch; }
bool can_stage(const BufferSpec& buffer) { return is_input(buffer) && !buffer.key; }

size_t bytes_of(bool (*counts)(const BufferSpec&), std::span<const BufferSpec> buffers) {
  size_t bytes = 0;
  for (const BufferSpec& buffer : buffers) {
    if (counts(buffer)) bytes += round_up(buffer.bytes, GpuProgram::kAlignment);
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

size_t GpuProgram::bytes_to_stage() const { return bytes_of(can_stage, buffers_); }

void GpuProgram::stage(std::shared_ptr<const StagingBlock> block, size_t offset) {
  staging_block_ = std::move(block);
  for (BufferSpec& buffer : buffers_) {
    if (!can_stage(buffer)) continue;
    buffer.write(static_cast<uint8_t*>(staging_block_->memory.get()) + offset);
    buffer = {.role = Role::kStaged, .bytes = buffer.bytes, .offset = offset};
    offset += round_up(buffer.bytes, kAlignment);
  }
}

size_t GpuProgram::input_bytes() const {
  size_t bytes = bytes_of(is_input, buffers_);
  // In the worst case a pass is alone in its launch, whose two tables are each aligned.
  for (const Pass& pass : passes_)
    bytes += round_up(pass.kernel->job_bytes, kAlignment) + kAlignment;
  return bytes;
}

size_t GpuProgram::scratch_bytes() const { return bytes_of(is_scratch, buffers_); }

}  // namespace feedline::cuda
