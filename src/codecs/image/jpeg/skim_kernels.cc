// The skim is scalar. It is built for each target all the same, since AVX2 brings shift
// instructions that need no fixed register.

#include "codecs/image/jpeg/skim_kernels.h"

#include <utility>

#include "codecs/image/jpeg/set_bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/image/jpeg/skim_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::jpeg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Passes one symbol that the tables lack.
HWY_NOINLINE uint32_t skim_slowly(const SkimLanes& all, uint32_t state) {
  const uint32_t component = all.tables.component(skim_state::block(state));
  const uint32_t k = skim_state::coefficient(state);
  const Action action =
      all.codes->find(k == 0 ? all.codes->dc(component) : all.codes->ac(component),
                      bits_at(all.data, skim_state::position(state)));
  // A lane that started at a guess goes on after an invalid code, with the next block.
  if (action.is_empty()) return state + 1 + (65 - k) * skim_state::kOneCoefficient;
  return state + action.bits() +
         (action.next(StreamPlace::at(0, k)).coefficient() - k) * skim_state::kOneCoefficient;
}

// An entry of 0 leaves the lane where it is, so only a round's last step has to look for one.
template <bool kIsLast>
HWY_INLINE void skim_step(const SkimLanes& all, uint32_t& state, uint64_t& ahead, uint32_t& trace) {
  const uint32_t entry = all.tables.table(state)[ahead >> (64 - SkimTables::kLookupBits)];
  state = all.tables.carried(state) + entry;
  if constexpr (kIsLast) {
    if (entry == 0) [[unlikely]]
      state = skim_slowly(all, state);
  } else {
    ahead <<= entry % 64;
  }
  trace = state;
}

template <size_t... kLane>
HWY_NOINLINE void skim_lanes(SkimLanes& all, int rounds, std::index_sequence<kLane...> /*lanes*/) {
  std::array states{all.states[kLane]...};
  for (int64_t step = 0; step < rounds * kSkimStepsPerRound; step += kSkimStepsPerRound) {
    std::array ahead{bits_at(all.data, skim_state::position(states[kLane]))...};
#pragma GCC unroll 8
    for (int i = 0; i < kSkimStepsPerRound - 1; ++i) {
      (skim_step<false>(all, states[kLane], ahead[kLane], all.trace[kLane][step + i]), ...);
    }
    const int64_t last = step + kSkimStepsPerRound - 1;
    (skim_step<true>(all, states[kLane], ahead[kLane], all.trace[kLane][last]), ...);
  }
  ((all.states[kLane] = states[kLane]), ...);
}

template <int kCount = kSkimLanes>
void skim_advance(SkimLanes& all, int count, int rounds) {
  if (count == kCount) {
    skim_lanes(all, rounds, std::make_index_sequence<kCount>());
  } else if constexpr (kCount > 1) {
    skim_advance<kCount - 1>(all, count, rounds);
  }
}

// Highway 1.0's own Compress copies its table to the stack at each call.
size_t pick_block_ends(const uint32_t* states, size_t count, uint32_t* out) {
  const hn::CappedTag<uint32_t, 8> tag;
  const hn::Rebind<uint8_t, decltype(tag)> bytes;
  const auto ended = hn::Set(tag, skim_state::kBlockHasEnded);
  size_t found = 0;
  for (size_t i = 0; i < count; i += hn::Lanes(tag)) {
    const auto some = hn::LoadU(tag, states + i);
    std::array<uint8_t, 8> mask{};
    hn::StoreMaskBits(tag, hn::Ne(hn::And(some, ended), hn::Zero(tag)), mask.data());
    const auto places = hn::PromoteTo(tag, hn::LoadU(bytes, kSetBits.places[mask[0]].data()));
    hn::StoreU(hn::TableLookupLanes(some, hn::IndicesFromVec(tag, places)), tag, out + found);
    found += kSetBits.counts[mask[0]];
  }
  return found;
}

SkimKernels choose_skim_kernels() { return {skim_advance<>, pick_block_ends}; }

}  // namespace
}  // namespace feedline::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::jpeg {

HWY_EXPORT(choose_skim_kernels);
SkimKernels skim_kernels() { return HWY_DYNAMIC_DISPATCH(choose_skim_kernels)(); }

}  // namespace feedline::jpeg
#endif
