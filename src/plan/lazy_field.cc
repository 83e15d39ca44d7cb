#include "plan/lazy_field.h"

#include "core/fail.h"
#include "io/file.h"
#include "plan/anchors.h"

namespace feedline {

Chain& LazyField::pixels() {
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
  return field.array;
}

bool LazyField::has_work() const {
  return chain() ? chain()->has_work() : sound() && sound()->has_work();
}

DType LazyField::dtype() const {
  return chain() ? chain()->type().dtype : sound() ? DType::kFloat32 : field.array.dtype();
}

Shape LazyField::shape() const {
  return chain() ? chain()->shape() : sound() ? sound()->shape() : field.array.shape();
}

void LazyField::checkpoint(Backend& backend) {
  if (match) match->finish();
  if (chain() && !chain()->awaits_resampling()) chain()->checkpoint(backend);
  if (!sound() || !sound()->has_work()) return;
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
  } else if (sound()) {
    backend.run(*sound(), result);
  }
  settle(std::move(result));
}

void LazyField::settle(Array result) {
  field.array = std::move(result);
  if (chain()) field.layout = chain()->layout();
  pending = {};
  steps_for_cpu.reset();
}

}  // namespace feedline
