#include "executors/cuda/host/recipe.h"

#include "core/geometry.h"

namespace feedline::cuda {
namespace {

size_t bytes_of(Recipe::Role role, std::span<const Recipe::Need> needs) {
  size_t bytes = 0;
  for (const Recipe::Need& need : needs) {
    if (need.role == role) bytes += round_up(need.bytes, Recipe::kAlignment);
  }
  return bytes;
}

}  // namespace

Buffer Recipe::demote_output(size_t bytes) {
  const Buffer old = output();
  needs_[output_] = {Role::kScratch, bytes};
  output_ = add({Role::kOutput}).number;
  return old;
}

size_t Recipe::input_bytes() const {
  size_t bytes = bytes_of(Role::kInput, needs_);
  // A pass may be alone in its launch, whose two tables are each aligned.
  for (const Pass& pass : passes_)
    bytes += round_up(pass.kernel->job_bytes, kAlignment) + kAlignment;
  return bytes;
}

size_t Recipe::scratch_bytes() const { return bytes_of(Role::kScratch, needs_); }

}  // namespace feedline::cuda
