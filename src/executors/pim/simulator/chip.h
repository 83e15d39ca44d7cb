#pragma once

#include <cstdint>

// The limits that both generations of the UPMEM DPU, v1A and v1B, meet.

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

/// The symbol that the host uses in transfers for the address DPU_MRAM_HEAP_POINTER.
inline constexpr const char* kMramHeap = "__sys_used_mram_end";

/// Rounds up to a multiple of 8, as sizes and addresses in MRAM must be.
constexpr int64_t mram_aligned(int64_t bytes) { return (bytes + 7) & ~int64_t{7}; }

}  // namespace feedline::pim
