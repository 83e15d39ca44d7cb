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
struct Hot {
  uint64_t ahead;
  size_t place;
};

// Gives at least 56 bits. The marking 1 has moved up by as many bits as were used.
HWY_INLINE uint64_t refilled(Lane& lane, uint64_t ahead) {
  const uint32_t used = __builtin_ctzll(ahead);
  const uint32_t from = lane.loaded_from + used / 8;
  lane.loaded_from = from;
  return (jpeg::load_ahead(lane.stream.data() + from) | 1) << used % 8;
}

// Returns the coefficient. The end of a block, or a run of 16, gives a 0 where there is one
// already.
HWY_INLINE uint32_t apply(Action action, Hot& hot) {
  const uint32_t value = action.value(hot.ahead);
  hot.ahead <<= action.bits();
  hot.place = action.next(hot.place);
  return value;
}

// Leaves the coefficient in the high half of the place, so that all comes back in registers.
HWY_NOINLINE Hot slow_step(const Lanes& all, Lane& lane, Hot hot) {
  hot.ahead = refilled(lane, hot.ahead);
  Action action = all.tables.resolve(all.table_starts[hot.place], hot.ahead);
  if (action.is_empty()) action = Action(1, 0, false, 1);  // Past its limit, a lane meets anything.
  const uint64_t value = apply(action, hot);
  return {refilled(lane, hot.ahead), hot.place | value << 32};
}

HWY_INLINE uint32_t step(const Lanes& all, Lane& lane, Hot& hot) {
  const size_t lookup = hot.ahead >> (64 - HuffmanTables::kLookupBits);
  const Action action = all.tables.actions()[all.table_starts[hot.place] + lookup];
  if (action.is_empty()) [[unlikely]] {
    const Hot after = slow_step(all, lane, hot);
    hot = {after.ahead, static_cast<uint32_t>(after.place)};
    return after.place >> 32;
  }
  return apply(action, hot);
}

template <size_t... kLane>
HWY_NOINLINE void advance_lanes(Lanes& all, std::index_sequence<kLane...> /*lanes*/) {
  auto& lanes = all.lanes;
  std::array<Hot, sizeof...(kLane)> hot{Hot{lanes[kLane].ahead, lanes[kLane].place}...};
  do {
    ((hot[kLane].ahead = refilled(lanes[kLane], hot[kLane].ahead)), ...);
#pragma GCC unroll 8
    for (int i = 0; i < kStepsPerRound; ++i) {
      // A store's address is known late, and would hold up the next lane's loads. So they go last.
      const std::array values{step(all, lanes[kLane], hot[kLane])...};
      ((lanes[kLane].coefficients[all.places[hot[kLane].place - 1]] = values[kLane]), ...);
    }
  } while (((hot[kLane].place < lanes[kLane].limit) && ...));
  ((lanes[kLane].ahead = hot[kLane].ahead, lanes[kLane].place = hot[kLane].place), ...);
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
