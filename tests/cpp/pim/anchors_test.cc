#include "executors/pim/host/lowering/anchors.h"

#include <cmath>
#include <iostream>
#include <set>

#include "chains.h"

namespace feedline::test {
namespace {

/// Returns anchors much like SSD's, on 300 by 300 pixels: 8,730 for 6 levels, and fewer without the
/// finest.
std::shared_ptr<const AnchorSet> pyramid(size_t first_level) {
  constexpr std::array kCells{38, 19, 10, 5, 3, 1};
  constexpr std::array kSides{21.0F, 45.0F, 99.0F, 153.0F, 207.0F, 261.0F};
  const std::array<std::array<float, 2>, 6> shapes{
      {{1, 1}, {1.3F, 1.3F}, {1.41F, 0.71F}, {0.71F, 1.41F}, {1.73F, 0.58F}, {0.58F, 1.73F}}};
  std::vector<Edges> anchors;
  for (size_t level = first_level; level < kCells.size(); ++level) {
    const int cells = kCells[level];
    const auto centre = [&](int cell) { return static_cast<float>((cell + 0.5) * 300 / cells); };
    for (int cell = 0; cell < cells * cells; ++cell) {
      const float x = centre(cell % cells);
      const float y = centre(cell / cells);
      for (const auto& shape : std::span(shapes).first(level == 0 || level > 3 ? 4 : 6)) {
        const float across = std::min(shape[0] * kSides[level], 300.0F) / 2;
        const float down = std::min(shape[1] * kSides[level], 300.0F) / 2;
        anchors.push_back({x - across, y - down, x + across, y + down});
      }
    }
  }
  return std::make_shared<AnchorSet>(anchors);
}

/// Returns a box whose coordinates are multiples of 1 / `fineness`. Coarse ones make exact ties.
Edges random_box(Dice& dice, int fineness, int least_side, int longest_side) {
  Edges box{};
  for (size_t axis = 0; axis < 2; ++axis) {
    const int side = dice.between(least_side * fineness, longest_side * fineness);
    const int begin = dice.between(0, 300 * fineness - side);
    box[axis] = static_cast<float>(begin) / static_cast<float>(fineness);
    box[axis + 2] = static_cast<float>(begin + side) / static_cast<float>(fineness);
  }
  return box;
}

pim::Counters expect_same_matches(const AnchorMatch& match, Engine engine,
                                  pim::HostMatchWork* host_work = nullptr) {
  std::vector<int32_t> matches;
  const auto task = pim::lower(
      match, 1, [&](std::span<const int32_t> found) { matches.assign(found.begin(), found.end()); },
      host_work);
  if (!task) throw Error("refused");
  const pim::Counters counters = run_task(*task, engine);
  EXPECT_EQ(matches, match_anchors(match));
  return counters;
}

TEST(PimAnchors, MatchExactlyAsTheCpuDoes) {
  for_seeds(200, [](Dice& dice) {
    const int fineness = dice.pick({1, 997});
    std::vector<Edges> anchors(dice.side(200));
    for (Edges& anchor : anchors) anchor = random_box(dice, fineness, 1, dice.pick({4, 80, 300}));
    anchors[0] = {0, 0, 300, 280};
    AnchorMatch match{dice.one_in(3) ? pyramid(2) : std::make_shared<AnchorSet>(anchors),
                      dice.pick({1e-6F, 0.25F, 0.5F, 0.5F, 1.0F})};
    for (int left = dice.one_in(20) ? 128 : dice.between(0, 12); left > 0; --left) {
      Edges box = random_box(dice, fineness, 0, dice.pick({2, 60, 300}));
      if (dice.one_in(3)) {  // An overlap of a half, or of 1, but for rounding.
        box = (*match.anchors)[dice.between(0, static_cast<int>(match.anchors->size()) - 1)];
        if (dice.one_in(2)) box[2] = (box[0] + box[2]) / 2;
      }
      match.boxes.push_back(box);
      box[3] += dice.pick({0.0F, 1e-4F, 1e-2F});
      if (dice.one_in(4)) match.boxes.push_back(box);
    }
    if (dice.one_in(3)) {
      const double scale = dice.between(300, 4000) / 1000.0;
      match.transform = {{-scale, scale}, {150 + 150 * scale, -20.3}, Edges{0, 0, 300, 300}};
    }
    expect_same_matches(match, Engine::kSimulated);
    expect_same_matches(match, Engine::kNative);
  });
}

TEST(PimAnchors, LeaveLittleToTheHostAndSpreadOverDpus) {
  constexpr int kSamples = 20;
  constexpr int kBoxes = 7;
  const auto anchors = pyramid(0);
  pim::HostMatchWork host_work;
  pim::Counters counters;
  std::set<std::optional<uint64_t>> keys;
  Dice dice(0);
  for (int i = 0; i < kSamples; ++i) {
    AnchorMatch match{anchors};
    match.boxes.resize(kBoxes);
    for (Edges& box : match.boxes) box = random_box(dice, 997, 4, dice.pick({40, 100, 280}));
    counters += expect_same_matches(match, Engine::kSimulated, &host_work);
    if (const auto task = pim::lower(match, 128, nullptr)) keys.insert(task->resident_key);
  }
  std::cout << kSamples << " samples: " << describe(counters) << "; the host decided "
            << host_work.anchors << " anchors and " << host_work.overlaps << " overlaps\n";
  EXPECT_LT(host_work.anchors, kSamples * anchors->size() / 200);
  EXPECT_LT(host_work.overlaps, anchors->size() * kSamples * kBoxes / 20);
  EXPECT_GT(keys.size(), kSamples / 2);
}

TEST(PimAnchors, RefuseWhatDoesNotFit) {
  const auto takes = [](std::vector<Edges> boxes, double scale = 1) {
    return pim::lower({pyramid(4), 0.5, std::move(boxes), {{scale, 1}}}, 1, nullptr).has_value();
  };
  const Edges box{1, 1, 9, 9};
  EXPECT_TRUE(takes(std::vector(256, box)));
  EXPECT_FALSE(takes(std::vector(257, box)));
  EXPECT_FALSE(takes({box}, 4.5));
  EXPECT_FALSE(takes({{9, 9, 1, 1}}));
  EXPECT_FALSE(takes({{1, 1, 9, 1e4F}}));
  EXPECT_FALSE(takes({{1, 1, 9, NAN}}));
}

TEST(PimAnchors, TheTransformFlipsScalesAndClips) {
  const BoxTransform transform{{-2, 0.5}, {100, 1}, Edges{0, 0, 70, 70}};
  EXPECT_EQ(transform({10, 20, 30, 40}), (Edges{40, 11, 70, 21}));
}

}  // namespace
}  // namespace feedline::test
