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

HWY_INLINE void apply(const Action& action, const Lanes& all, Lane& lane, Hot& hot) {
  const uint16_t value = action.value(hot.ahead);
  hot.ahead <<= action.bits;
  hot.place = (hot.place | action.skip) + action.advance;
  // The end of a block, or a run of 16, writes a 0 where there is one already.
  lane.coefficients[all.places[hot.place - 1]] = static_cast<int16_t>(value);
}

HWY_NOINLINE Hot slow_step(const Lanes& all, Lane& lane, Hot hot) {
  hot.ahead = refilled(lane, hot.ahead);
  Action action = all.tables.resolve(all.table_starts[hot.place], hot.ahead);
  // Past its limit, a lane may meet anything.
  if (action.bits == 0) action = {.bits = 1, .drop = 63, .advance = 1};
  apply(action, all, lane, hot);
  hot.ahead = refilled(lane, hot.ahead);
  return hot;
}

HWY_INLINE void step(const Lanes& all, Lane& lane, Hot& hot) {
  const size_t lookup = hot.ahead >> (64 - HuffmanTables::kLookupBits);
  const Action& action = all.tables.actions()[all.table_starts[hot.place] + lookup];
  if (action.bits == 0) [[unlikely]] {
    hot = slow_step(all, lane, hot);
  } else {
    apply(action, all, lane, hot);
  }
}

template <size_t... kLane>
HWY_NOINLINE void advance_lanes(Lanes& all, std::index_sequence<kLane...> /*lanes*/) {
  auto& lanes = all.lanes;
  std::array<Hot, sizeof...(kLane)> hot{Hot{lanes[kLane].ahead, lanes[kLane].place}...};
  do {
    ((hot[kLane].ahead = refilled(lanes[kLane], hot[kLane].ahead)), ...);
#pragma GCC unroll 8
    for (int i = 0; i < kStepsPerRound; ++i) (step(all, lanes[kLane], hot[kLane]), ...);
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
    } else if ((*out = file[at]) != 0xFF) {
      ++at;
      ++out;
      continue;
    }
    if (at + 1 == file.size() || file[at + 1] != 0) break;
    at += 2;
    ++out;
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
