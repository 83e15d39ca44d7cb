// The decoding here is scalar. It is built for each target all the same, since AVX2 brings shift
// instructions that need no fixed register.

#include <algorithm>
#include <utility>

#include "backends/cpu/jpeg/lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/jpeg/entropy_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

using jpeg::Action;
using jpeg::HuffmanTables;

/// The part of a lane that stays in registers.
struct LaneRegisters {
  uint64_t ahead;
  size_t position;
};

// Returns `ahead` refilled to at least 56 bits. The marker bit has moved up by the number of bits
// that were used.
HWY_INLINE uint64_t refilled(Lane& lane, uint64_t ahead) {
  const uint32_t used = __builtin_ctzll(ahead);
  const uint32_t from = lane.loaded_from + used / 8;
  lane.loaded_from = from;
  return (jpeg::load_ahead(lane.stream.data() + from) | 1) << used % 8;
}

// Consumes one symbol, and returns its coefficient. An end of block, or a run of 16 zeros, returns
// a 0 for a position that holds 0 already.
HWY_INLINE uint32_t apply(Action action, LaneRegisters& regs) {
  const uint32_t value = action.value(regs.ahead);
  regs.ahead <<= action.bits();
  regs.position = action.next(regs.position);
  return value;
}

// Decodes a symbol that the fast table lacks. It returns the coefficient in the high half of the
// position, so that everything comes back in registers.
HWY_NOINLINE LaneRegisters slow_step(const Lanes& all, Lane& lane, LaneRegisters regs) {
  regs.ahead = refilled(lane, regs.ahead);
  Action action = all.tables.resolve(all.table_starts[regs.position], regs.ahead);
  // Past its limit, a lane may read invalid codes.
  if (action.is_empty()) action = Action(1, 0, false, 1);
  const uint64_t value = apply(action, regs);
  return {refilled(lane, regs.ahead), regs.position | value << 32};
}

HWY_INLINE uint32_t step(const Lanes& all, Lane& lane, LaneRegisters& regs) {
  const size_t lookup = regs.ahead >> (64 - HuffmanTables::kLookupBits);
  const Action action = all.tables.actions()[all.table_starts[regs.position] + lookup];
  if (action.is_empty()) [[unlikely]] {
    const LaneRegisters after = slow_step(all, lane, regs);
    regs = {after.ahead, static_cast<uint32_t>(after.position)};
    return after.position >> 32;
  }
  return apply(action, regs);
}

template <size_t... kLane>
HWY_NOINLINE void advance_lanes(Lanes& all, std::index_sequence<kLane...> /*lanes*/) {
  auto& lanes = all.lanes;
  std::array<LaneRegisters, sizeof...(kLane)> regs{
      LaneRegisters{lanes[kLane].ahead, lanes[kLane].position}...};
  do {
    ((regs[kLane].ahead = refilled(lanes[kLane], regs[kLane].ahead)), ...);
#pragma GCC unroll 8
    for (int i = 0; i < kStepsPerRound; ++i) {
      // The stores go last, because their addresses are known late and would hold up the next
      // lane's loads.
      const std::array values{step(all, lanes[kLane], regs[kLane])...};
      ((lanes[kLane].coefficients[all.offsets[regs[kLane].position - 1]] = values[kLane]), ...);
    }
  } while (((regs[kLane].position < lanes[kLane].limit) && ...));
  ((lanes[kLane].ahead = regs[kLane].ahead, lanes[kLane].position = regs[kLane].position), ...);
}

template <int kCount = kLaneCount>
void advance(Lanes& all, int count) {
  if (count == kCount) {
    advance_lanes(all, std::make_index_sequence<kCount>());
  } else if constexpr (kCount > 1) {
    advance<kCount - 1>(all, count);
  }
}

size_t unstuff(Bytes file, size_t at, size_t count, uint8_t* out) {
  const size_t end = std::min(at + count, file.size());
  while (at < end) {
    if (at + kBytes <= file.size()) {
      const auto bytes = load(&file[at]);
      store(bytes, out);
      const intptr_t found = hn::FindFirstTrue(Tag<uint8_t>(), bytes == splat<uint8_t>(0xFF));
      const size_t plain = found < 0 ? kBytes : found;
      at += plain;
      out += plain;
      if (found < 0) continue;
    } else if (file[at] != 0xFF) {
      *out++ = file[at++];
      continue;
    }
    if (at + 1 == file.size() || file[at + 1] != 0) break;
    at += 2;
    *out++ = 0xFF;
  }
  return at;
}

EntropyKernels kernels() { return {advance<>, unstuff}; }

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(kernels);
EntropyKernels entropy_kernels() { return HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace feedline::cpu
#endif
