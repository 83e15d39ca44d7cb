// The decoding here is nearly all scalar. It is built for each target all the same, since AVX2
// brings shift instructions that need no fixed register.

#include <utility>

#include "backends/cpu/jpeg/lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/jpeg/entropy_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using jpeg::Action;
using jpeg::HuffmanTables;
using jpeg::StreamPlace;

// An end of block, or a run of 16 zeros, stores a 0 where there is one already.
HWY_INLINE void apply(Action action, Lane& lane, StreamPlace& place, uint64_t& ahead) {
  const uint32_t value = action.value(ahead);
  ahead <<= action.bits();
  place = action.next(place);
  lane.coefficients[place.coefficient() - 1] = static_cast<int16_t>(value);
}

// Decodes one or more symbols, and returns true, unless the fast table lacks the first.
HWY_INLINE bool step(const Lanes& all, Lane& lane, StreamPlace& place, uint64_t& ahead) {
  const size_t lookup = ahead >> (64 - HuffmanTables::kLookupBits);
  const HuffmanTables::Table& table = *all.table_at[place.coefficient()];
  const Action action = table.actions[lookup];
  if (action.is_empty()) [[unlikely]]
    return false;
  const hn::FixedTag<int16_t, HuffmanTables::kPrefixLength> words;
  const hn::Rebind<int8_t, decltype(words)> bytes;
  const auto* prefix = reinterpret_cast<const int8_t*>(&table.prefixes[lookup]);
  hn::StoreU(hn::PromoteTo(words, hn::LoadU(bytes, prefix)), words,
             &lane.coefficients[place.coefficient()]);
  apply(action, lane, place, ahead);
  return true;
}

HWY_INLINE void slow_step(const Lanes& all, Lane& lane) {
  uint64_t ahead = jpeg::bits_at(lane.stream.data(), lane.place.bit());
  const Action action = all.tables.resolve(*all.table_at[lane.place.coefficient()], ahead);
  // Past its limit, a lane may read invalid codes.
  apply(action.is_empty() ? Action(1, 0, false, 1) : action, lane, lane.place, ahead);
}

// Returns the lane that needs a slow step, or -1 once a lane has reached its limit. The loop calls
// nothing, so that all its state can stay in registers.
template <size_t... kLane>
HWY_NOINLINE int advance_quickly(Lanes& all) {
  auto& lanes = all.lanes;
  std::array places{lanes[kLane].place...};
  const auto leave = [&](int result) {
    ((lanes[kLane].place = places[kLane]), ...);
    return result;
  };
  while (((places[kLane].word < lanes[kLane].limit.word) && ...)) {
    std::array ahead{jpeg::bits_at(lanes[kLane].stream.data(), places[kLane].bit())...};
#pragma GCC unroll 8
    for (int i = 0; i < kStepsPerRound; ++i) {
      int lane = 0;
      const bool all_stepped =
          ((lane = kLane, step(all, lanes[kLane], places[kLane], ahead[kLane])) && ...);
      if (!all_stepped) return leave(lane);
    }
  }
  return leave(-1);
}

template <size_t... kLane>
void advance_these(Lanes& all, std::index_sequence<kLane...> /*lanes*/) {
  for (int lane = advance_quickly<kLane...>(all); lane >= 0;
       lane = advance_quickly<kLane...>(all)) {
    slow_step(all, all.lanes[lane]);
  }
}

template <int kCount = kLaneCount>
void advance(Lanes& all, int count) {
  if (count == kCount) {
    advance_these(all, std::make_index_sequence<kCount>());
  } else if constexpr (kCount > 1) {
    advance<kCount - 1>(all, count);
  }
}

void advance_any(Lanes& all, int count) { advance(all, count); }

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(advance_any);
void advance_lanes(Lanes& lanes, int count) { HWY_DYNAMIC_DISPATCH(advance_any)(lanes, count); }

}  // namespace feedline::cpu
#endif
