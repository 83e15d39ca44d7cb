#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

// The cost rules. They come from the SDK's source and from published measurements of the chip, and
// none is fitted to a kernel. A RISC-V instruction that is not named here costs one.

namespace feedline::pim::cost {

/// The DPU issues one instruction per cycle, but each tasklet at most one in this many cycles.
inline constexpr int kIssueInterval = 11;

/// Returns the cycles that a transfer occupies the DMA engine, which does one transfer at a time.
constexpr int64_t dma_cycles(bool write, uint32_t bytes) { return (write ? 61 : 77) + bytes / 2; }

// The following costs are in instructions.

inline constexpr int kMultiply16 = 7;
/// Three of these instructions encode the length into the address.
inline constexpr int kStartDma = 4;
inline constexpr int kAllocate = 14;
inline constexpr int kBarrier = 16;
/// What the last tasklet to reach a barrier spends on waking each of the others.
inline constexpr int kResume = 3;

/// A product costs a call, 6 instructions, and one for each bit of the smaller operand, taken as
/// unsigned.
constexpr int multiply(uint32_t a, uint32_t b) {
  return 1 + 6 + static_cast<int>(std::bit_width(std::min(a, b) | 1U));
}

/// A product with a constant costs a shift-and-add or shift-and-subtract for each nonzero digit of
/// the constant's non-adjacent form.
constexpr int multiply_chain(uint32_t constant) {
  const uint64_t wide = constant;
  return std::max(1, std::popcount(static_cast<uint32_t>((3 * wide ^ wide) >> 1)));
}
/// A chain of this length or more is replaced by a call of the general multiplication.
inline constexpr int kChainLimit = 7;

/// A division costs a call, 9 instructions, and one for each bit that the quotient may have.
constexpr int divide(uint32_t dividend, uint32_t divisor) {
  return 1 + 9 + std::max(0, std::countl_zero(divisor) - std::countl_zero(dividend) + 1);
}
inline constexpr int kDivideSigns = 8;

// The following are used to estimate a program's size in IRAM.

/// The size of a call, with the moves of its operands.
inline constexpr int kCallSize = 3;
/// The size of the SDK's runtime: start-up, barriers, the heap, multiplication and division.
inline constexpr int kRuntimeSize = 150;
/// How much of IRAM stays free, since UPMEM's compiler will not emit the same code.
inline constexpr int kSparePercent = 15;

}  // namespace feedline::pim::cost
