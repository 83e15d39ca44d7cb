#include "plan/lazy_field.h"

#include "core/fail.h"
#include "io/file.h"
#include "plan/anchors.h"

namespace feedline {

Chain& LazyField::ensure_chain() {
  if (chain()) return *chain();
  const Shape& sides = field.array.shape();
  const bool chw = field.layout == Layout::kCHW;
  if (!is_mask_stack() && sides.size() == 3 && sides[chw ? 0 : 2] > 4 && sides[chw ? 2 : 0] <= 4) {
    fail<DataError>("an image of shape ({}, {}, {}) must be {} here; transpose it", sides[0],
                    sides[1], sides[2], chw ? "CHW" : "HWC");
  }
  return pending.emplace<Chain>(field.array, field.layout);
}

Array& LazyField::bytes() {
  if (field.unread) field.array = read_file(*std::exchange(field.unread, nullptr));
  if (storage) field.array = std::exchange(storage, nullptr)->read_whole();
  return field.array;
}

bool LazyField::has_work() const {
  return chain() ? chain()->has_work() : audio_chain() && audio_chain()->has_work();
}

DType LazyField::dtype() const {
  return chain() ? chain()->type().dtype : audio_chain() ? DType::kFloat32 : field.array.dtype();
}

Shape LazyField::shape() const {
  return chain() ? chain()->shape() : audio_chain() ? audio_chain()->shape() : field.array.shape();
}

void LazyField::compute_so_far(Backend& backend) {
  if (match) match->finish();
  if (chain() && !chain()->awaits_resampling()) chain()->compute_so_far(backend);
  if (!audio_chain() || !audio_chain()->has_work()) return;
  compute(backend);
  pending.emplace<audio::Chain>(field.array);
}

void LazyField::compute(Backend& backend, std::shared_ptr<void> memory) {
  bytes();
  if (match) std::exchange(match, nullptr)->finish();
  if (!is_pending()) return;
  Array result = memory ? Array(dtype(), shape(), std::move(memory)) : Array(dtype(), shape());
  if (chain()) {
    backend.run(*chain(), result);
  } else if (audio_chain()) {
    backend.run(*audio_chain(), result);
  }
  set_result(std::move(result));
}

void LazyField::set_result(Array result) {
  field.array = std::move(result);
  if (chain()) field.layout = chain()->layout();
  pending = {};
  steps_for_cpu.reset();
}

}  // namespace feedline
