#include "executors/pim/simulator/memory.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "executors/pim/simulator/sdk/services.h"

namespace feedline::pim {

void poison(std::span<uint8_t> bytes, uint32_t address) {
  constexpr size_t kPeriod = 256;
  const size_t first = std::min(bytes.size(), kPeriod);
  for (uint8_t& byte : bytes.first(first)) byte = static_cast<uint8_t>((address++ * 0x9d) | 0x81);
  for (size_t done = first; done < bytes.size(); done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  }
}

void check_dma(uint64_t wram, uint64_t mram, uint64_t bytes) {
  if (bytes == 0 || bytes > kLargestDma || bytes % 8 != 0) {
    fail<Trap>("a DMA of {} bytes, which is not a multiple of 8 from 8 to {}", bytes, kLargestDma);
  }
  if (wram % 8 != 0) fail<Trap>("a DMA with the misaligned WRAM address {:#x}", wram);
  if (mram % 8 != 0) fail<Trap>("a DMA with the misaligned MRAM address {:#x}", mram);
  if (mram - kFlMramBase > kMramBytes - bytes) {
    fail<Trap>("a DMA of {} bytes at {:#x}, outside MRAM", bytes, mram);
  }
}

void Mram::read(uint32_t offset, std::span<uint8_t> out) const {
  while (!out.empty()) {
    const size_t count = std::min<size_t>(out.size(), kPageBytes - offset % kPageBytes);
    if (const auto& page = pages_[offset / kPageBytes]) {
      std::memcpy(out.data(), page->data() + offset % kPageBytes, count);
    } else {
      poison(out.first(count), offset);
    }
    offset += count;
    out = out.subspan(count);
  }
}

void Mram::write(uint32_t offset, std::span<const uint8_t> in) {
  while (!in.empty()) {
    const size_t count = std::min<size_t>(in.size(), kPageBytes - offset % kPageBytes);
    auto& page = pages_[offset / kPageBytes];
    if (!page) {
      page = std::make_unique<Page>();
      poison(*page, offset - offset % kPageBytes);
    }
    std::memcpy(page->data() + offset % kPageBytes, in.data(), count);
    offset += count;
    in = in.subspan(count);
  }
}

int64_t Mram::allocated_bytes() const {
  return kPageBytes * std::ranges::count_if(pages_, [](const auto& page) { return !!page; });
}

}  // namespace feedline::pim
