#include "codecs/image/jpeg/skimmer.h"

#include <algorithm>
#include <utility>

#include "core/geometry.h"

namespace feedline::jpeg {
namespace {

/// A round reads no more than this, since a symbol has at most 31 bits.
constexpr uint32_t kMaxRoundBits = 31 * kSkimStepsPerRound;
/// Rounds are run in multiples of this, which `pick_block_ends` needs.
constexpr int kRoundsAtOnce = 8 / kSkimStepsPerRound;
/// How far a lane reads into the next one's part before they are compared. Most meet by then.
constexpr uint32_t kOverlapBits = 8 * 128;
constexpr uint32_t kMinPartBits = 8 * 256;
/// All parts together, and what a lane reads past its limit, must fit a state's position.
constexpr uint32_t kMaxPartBits =
    (skim_state::kPosition - 2 * kMaxSkimRounds * kMaxRoundBits) / kSkimLanes;
static_assert(EntropyData::kPadding >= kMaxSkimRounds * kMaxRoundBits / 8 + 8);

}  // namespace

Skimmer::Skimmer(const EntropyData& data, SkimLanes& lanes) : data_(data), all_(lanes) {
  // Equal parts leave no lane idle in the last call.
  const uint64_t parts = kSkimLanes * (data.bits() / (kSkimLanes * kMaxPartBits) + 1);
  part_bits_ = std::clamp<uint32_t>(data.bits() / parts + 1, kMinPartBits, kMaxPartBits);
  blocks_.reserve(kSkimLanes);
}

// Gives each lane the next part of the scan, and returns those that got one.
std::span<Skimmer::Lane> Skimmer::assign_lanes() {
  const std::vector<uint32_t>& ends = data_.interval_ends();
  origin_ = position_ / 8 * 8;
  all_.data = data_.data() + origin_ / 8;
  size_t count = 0;
  for (bool is_guess = false; count < kSkimLanes && interval_ < ends.size(); ++count) {
    Lane& lane = lanes_[count];
    lane.interval = interval_;
    lane.is_guess = is_guess;
    lane.state = std::exchange(state_, 0) + (position_ - origin_);
    lane.first = lane.count = 0;
    const uint32_t left = ends[interval_] - position_;
    is_guess = left > part_bits_;
    const uint32_t bits = is_guess ? left / divide_up(left, part_bits_) : left;
    lane.limit = position_ - origin_ + std::min(bits + kOverlapBits, left);
    position_ += bits;
    if (!is_guess) ++interval_;
  }
  return std::span(lanes_).first(count);
}

// Advances the lanes until each has reached its limit.
void Skimmer::run(std::span<Lane> lanes) {
  for (;;) {
    std::array<Lane*, kSkimLanes> busy{};
    int count = 0;
    uint32_t least_left = UINT32_MAX;
    for (Lane& lane : lanes) {
      if (lane.is_done()) continue;
      all_.states[count] = lane.state;
      busy[count++] = &lane;
      least_left = std::min(least_left, lane.limit - skim_state::position(lane.state));
    }
    if (count == 0) return;
    constexpr uint32_t kUsualRoundBits = SkimTables::kLookupBits * kSkimStepsPerRound;
    const int rounds =
        std::min(round_up(static_cast<int>(least_left / kUsualRoundBits) + 1, kRoundsAtOnce),
                 kMaxSkimRounds);
    kernels_.advance(all_, count, rounds);

    const size_t steps = rounds * kSkimStepsPerRound;
    for (int i = 0; i < count; ++i) {
      Lane& lane = *busy[i];
      lane.state = all_.states[i];
      if (lane.ends.size() < lane.count + steps) lane.ends.resize(2 * (lane.count + steps));
      lane.count += kernels_.pick_block_ends(all_.trace[i].data(), steps, &lane.ends[lane.count]);
    }
  }
}

// Looks for a block that both lanes end alike, and advances `known` as far as that takes. If there
// is one, `known` ends with it and `guess` starts after it. If not, `known` has covered both parts.
bool Skimmer::join(Lane& known, Lane& guess) {
  using skim_state::block;
  using skim_state::position;
  const uint32_t start = guess.count > 0 ? position(guess.ends[0]) : guess.limit;
  size_t ours = known.count;
  while (ours > known.first && position(known.ends[ours - 1]) >= start) --ours;
  for (size_t theirs = 0;;) {
    while (ours < known.count && theirs < guess.count) {
      const uint32_t our_end = known.ends[ours];
      const uint32_t their_end = guess.ends[theirs];
      if (position(our_end) == position(their_end) && block(our_end) == block(their_end)) {
        known.count = ours + 1;
        guess.first = theirs + 1;
        return true;
      }
      ++(position(our_end) < position(their_end) ? ours : theirs);
    }
    if (position(known.state) >= guess.limit) return false;
    known.limit = std::min(position(known.state) + kOverlapBits, guess.limit);
    run({&known, 1});
  }
}

std::span<const Skimmer::Blocks> Skimmer::next() {
  blocks_.clear();
  const std::span<Lane> lanes = assign_lanes();
  if (lanes.empty()) return {};
  run(lanes);

  Lane* known = lanes.data();
  const auto deliver = [&] {
    blocks_.push_back({known->interval, origin_,
                       std::span(known->ends).subspan(known->first, known->count - known->first)});
  };
  for (Lane& lane : lanes.subspan(1)) {
    if (lane.is_guess && !join(*known, lane)) continue;
    deliver();
    known = &lane;
  }
  deliver();

  // Within an interval, the next call goes on from where the last lane stopped.
  if (known->interval == interval_) {
    position_ = origin_ + skim_state::position(known->state);
    state_ = known->state & ~skim_state::kPosition;
    if (position_ >= data_.interval_ends()[interval_]) {
      position_ = data_.interval_ends()[interval_++];
      state_ = 0;
    }
  }
  return blocks_;
}

}  // namespace feedline::jpeg
