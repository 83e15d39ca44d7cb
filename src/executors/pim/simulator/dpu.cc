#include "executors/pim/simulator/dpu.h"

#include <algorithm>

#include "core/fail.h"
#include "executors/pim/simulator/launch.h"

namespace feedline::pim {

void Dpu::load(std::shared_ptr<const Image> image) {
  image_ = std::move(image);
  wram_.resize(kWramBytes);
  poison(wram_, 0);
  std::ranges::copy(image_->data, wram_.begin());
  heap_ = image_->heap_start();
}

uint32_t Dpu::host_address(std::string_view symbol, int64_t offset, int64_t bytes) const {
  // The SDK finds even the MRAM heap among the symbols of the program.
  if (!image_) fail<Trap>("Pim: a transfer names {} before a program is loaded", symbol);
  Symbol target{.bytes = kMramBytes};
  if (symbol != kMramHeap) {
    const auto found = std::ranges::find(image_->host_variables, symbol, &Symbol::name);
    if (found == image_->host_variables.end()) {
      fail<Trap>("Pim: the program {} has no __host variable {}", image_->name, symbol);
    }
    target = *found;
  }
  const int unit = symbol == kMramHeap ? 8 : 4;
  if (offset % unit != 0 || bytes % unit != 0) {
    fail<Trap>("Pim: a transfer of {} bytes at offset {} of {} is not in multiples of {}", bytes,
               offset, symbol, unit);
  }
  if (offset < 0 || offset > target.bytes - bytes) {
    fail<Trap>("Pim: a transfer of {} bytes at offset {} leaves the {} bytes of {}", bytes, offset,
               target.bytes, symbol);
  }
  return target.address + offset;
}

void Dpu::write(std::string_view symbol, int64_t offset, std::span<const uint8_t> in) {
  const uint32_t address = host_address(symbol, offset, std::ssize(in));
  if (symbol == kMramHeap) {
    mram_.write(address, in);
  } else {
    std::ranges::copy(in, wram_.begin() + address);
  }
}

void Dpu::read(std::string_view symbol, int64_t offset, std::span<uint8_t> out) const {
  const uint32_t address = host_address(symbol, offset, std::ssize(out));
  if (symbol == kMramHeap) {
    mram_.read(address, out);
  } else {
    std::copy_n(wram_.begin() + address, out.size(), out.begin());
  }
}

Counters Dpu::launch(const LaunchOptions& options) {
  if (!image_) fail<Trap>("Pim: a launch before a program is loaded");
  return Launch(*this, options).run();
}

}  // namespace feedline::pim
