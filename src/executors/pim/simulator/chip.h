#pragma once

#include <cstdint>

// What both generations of the UPMEM DPU, v1A and v1B, offer.

namespace feedline::pim {

inline constexpr double kClockHertz = 350e6;
inline constexpr int kTasklets = 16;
inline constexpr int kMutexes = 56;
inline constexpr int kIramInstructions = 3968;
inline constexpr uint32_t kWramBytes = 63488;
inline constexpr uint32_t kMramBytes = 64 << 20;
inline constexpr uint32_t kLargestDma = 2048;
inline constexpr int kDpusPerRank = 64;
inline constexpr int kRanksPerDimm = 2;

/// The symbol by which the host names the place of DPU_MRAM_HEAP_POINTER.
inline constexpr const char* kMramHeap = "__sys_used_mram_end";

/// Sizes and addresses in MRAM are multiples of 8.
constexpr int64_t mram_aligned(int64_t bytes) { return (bytes + 7) & ~int64_t{7}; }

}  // namespace feedline::pim
