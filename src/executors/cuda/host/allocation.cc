#include "executors/cuda/host/allocation.h"

#include <algorithm>

namespace feedline::cuda {
namespace {

// CUDA's names for the default stream that all threads share, and for the calling thread's own.
constexpr uintptr_t kLegacyStream = 1;
constexpr uintptr_t kPerThreadStream = 2;

}  // namespace

Allocation::Allocation(std::shared_ptr<const Streams> streams, size_t bytes, Stream stream)
    : streams_(std::move(streams)),
      bytes_(std::max<size_t>(bytes, 1)),
      users_{stream},
      data_(static_cast<uint8_t*>(streams_->driver->allocate(bytes_, stream))) {}

Allocation::~Allocation() {
  try {
    if (ready_) {
      streams_->releaser.release({data_, bytes_, ready_, users_});
    } else {  // It was only ever used on one stream, so it may be reused there at once.
      streams_->driver->release(data_, users_.front());
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The GPU has failed, or belongs to the parent process. Leak the memory, which may be in use.
  }
}

void Allocation::publish(Event ready) {
  ready_ = std::move(ready);
  // Scripts often take a batch on a side stream, and then use it on the default one.
  users_ = {reinterpret_cast<Stream>(kLegacyStream)};  // NOLINT(performance-no-int-to-ptr)
}

Array Allocation::view(DType dtype, Shape shape, size_t offset) {
  return {dtype, std::move(shape), {shared_from_this(), data_ + offset}};
}

void Allocation::use_on(void* stream) const {
  streams_->driver->wait(stream, ready_);
  // Default streams need no entry in `users_`: the legacy stream is there, and waits for every
  // thread's default stream. That also works if another thread frees this memory.
  if (reinterpret_cast<uintptr_t>(stream) <= kPerThreadStream) return;
  const std::scoped_lock lock(mutex_);
  if (std::ranges::find(users_, stream) == users_.end()) users_.push_back(stream);
}

Array Allocation::to_cpu(const Array& array) const {
  Array copy(array.dtype(), array.shape());
  if (copy.size() == 0) return copy;
  Driver& driver = *streams_->driver;
  Stream download = streams_->download.get();
  driver.wait(download, ready_);
  driver.copy(copy.data(), array.data(), copy.byte_size(), download);
  driver.synchronize(driver.record_event(download));
  return copy;
}

std::shared_ptr<Allocation> Allocation::clone() const {
  Stream stream = streams_->download.get();
  auto copy = std::make_shared<Allocation>(streams_, bytes_, stream);
  use_on(stream);
  streams_->driver->copy(copy->data_, data_, bytes_, stream);
  copy->publish(streams_->driver->record_event(stream));
  // The holder of the original may change it as soon as it is delivered, so finish the copy first.
  copy->wait();
  return copy;
}

BatchField clone(BatchField field) {
  const auto& original = dynamic_cast<const Allocation&>(*field.gpu);
  const std::shared_ptr<Allocation> copy = original.clone();
  const auto move = [&](Array& array) {
    array = copy->view(array.dtype(), array.shape(), array.data<uint8_t>() - original.data());
  };
  if (field.stacked) move(field.array);
  std::ranges::for_each(field.items, move);
  field.gpu = copy;
  return field;
}

}  // namespace feedline::cuda
