#include "plan/anchors.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/hash.h"

namespace feedline {
namespace {

float smaller(float a, float b) { return a < b ? a : b; }
float larger(float a, float b) { return a > b ? a : b; }

}  // namespace

AnchorSet::AnchorSet(std::span<const Edges> anchors)
    : key_(XXH3_64bits(anchors.data(), anchors.size_bytes())) {
  for (const auto& [left, top, right, bottom] : anchors) {
    left_.push_back(left);
    top_.push_back(top);
    right_.push_back(right);
    bottom_.push_back(bottom);
  }
}

void AnchorSet::overlaps(const Edges box, int64_t first, std::span<float> out) const {
  const float area = area_of(box);
  const auto [box_left, box_top, box_right, box_bottom] = box;
  const float* left = &left_[first];
  const float* top = &top_[first];
  const float* right = &right_[first];
  const float* bottom = &bottom_[first];
  for (size_t i = 0; i < out.size(); ++i) {
    const float width = smaller(right[i], box_right) - larger(left[i], box_left);
    const float height = smaller(bottom[i], box_bottom) - larger(top[i], box_top);
    // Half of x + |x| is x or 0, without the branch that would keep this loop scalar.
    const float both = (width + std::abs(width)) * (height + std::abs(height)) / 4;
    out[i] = both / (area + (right[i] - left[i]) * (bottom[i] - top[i]) - both);
  }
}

Edges BoxTransform::operator()(const Edges& box) const {
  Edges moved{};
  for (size_t i = 0; i < moved.size(); ++i) {
    const size_t axis = i % 2;
    moved[i] = static_cast<float>(box[scale[axis] < 0 ? i ^ 2 : i] * scale[axis] + shift[axis]);
    if (clip) moved[i] = smaller(larger(moved[i], (*clip)[axis]), (*clip)[axis + 2]);
  }
  return moved;
}

std::vector<int32_t> match_anchors(const AnchorMatch& match) {
  const AnchorSet& anchors = *match.anchors;
  std::vector<int32_t> matches(anchors.size(), -1);
  std::vector<float> best(anchors.size(), std::nextafter(match.threshold, 0.0F));
  std::vector<float> overlaps(anchors.size());
  std::vector<std::pair<int64_t, int32_t>> claims;
  for (int32_t number = 0; number < std::ssize(match.boxes); ++number) {
    const Edges box = match.transform(match.boxes[number]);
    if (area_of(box) <= 0) continue;
    anchors.overlaps(box, 0, overlaps);
    // Non-negative floats are ordered as their bits are, and a maximum of integers vectorizes.
    int32_t highest = 0;
    for (size_t i = 0; i < overlaps.size(); ++i) {
      const int32_t wins = overlaps[i] > best[i] ? -1 : 0;
      matches[i] = (number & wins) | (matches[i] & ~wins);
      best[i] = std::max(best[i], overlaps[i]);
      highest = std::max(highest, std::bit_cast<int32_t>(overlaps[i]));
    }
    const auto own = std::ranges::find(overlaps, std::bit_cast<float>(highest));
    if (own != overlaps.end()) claims.emplace_back(own - overlaps.begin(), number);
  }
  for (const auto& [anchor, number] : claims) matches[anchor] = number;
  return matches;
}

}  // namespace feedline
