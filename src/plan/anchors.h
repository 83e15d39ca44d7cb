#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

// Matches boxes to anchors, as SSD does. Every back end must reproduce this float32 arithmetic.

namespace feedline {

/// Left, top, right and bottom, in pixels.
using Edges = std::array<float, 4>;

inline float area_of(const Edges& box) { return (box[2] - box[0]) * (box[3] - box[1]); }

/// An immutable list of anchor boxes, none of which is empty.
class AnchorSet {
 public:
  explicit AnchorSet(std::span<const Edges> anchors);

  int64_t size() const { return std::ssize(left_); }
  Edges operator[](int64_t i) const { return {left_[i], top_[i], right_[i], bottom_[i]}; }
  /// Returns a hash of all anchors.
  uint64_t key() const { return key_; }

  /// Fills `out` with the intersection over union of `box` and each anchor, starting at `first`.
  void overlaps(Edges box, int64_t first, std::span<float> out) const;

 private:
  // A column for each coordinate, so that the compiler can vectorize over the anchors.
  std::vector<float> left_;
  std::vector<float> top_;
  std::vector<float> right_;
  std::vector<float> bottom_;
  uint64_t key_;
};

/// Scales, shifts and then clips a box. Each pair is (x, y). A negative scale flips the box.
struct BoxTransform {
  std::array<double, 2> scale{1, 1};
  std::array<double, 2> shift{0, 0};
  std::optional<Edges> clip = std::nullopt;

  Edges operator()(const Edges& box) const;
};

/// A matching task. Each anchor takes the box that it overlaps most, if the overlap reaches
/// `threshold`. Then each box takes its best anchor, however small the overlap. Empty boxes are
/// ignored.
struct AnchorMatch {
  std::shared_ptr<const AnchorSet> anchors;
  float threshold = 0.5;
  std::vector<Edges> boxes;
  /// Applied to the boxes before they are matched.
  BoxTransform transform = {};
};

/// Returns the index of each anchor's box, or -1 for an anchor that has none.
std::vector<int32_t> match_anchors(const AnchorMatch& match);

/// A match that has not been computed yet, so that a device can compute it instead of the CPU.
struct PendingMatch {
  AnchorMatch match;
  /// Writes the training targets, given each anchor's box. It is reset to null once it has been
  /// called.
  std::function<void(std::span<const int32_t>)> write_targets;

  bool is_done() const { return !write_targets; }
  void finish(std::span<const int32_t> matches) { std::exchange(write_targets, nullptr)(matches); }
  /// Computes the match on the CPU, unless it is done already.
  void finish() {
    if (!is_done()) finish(match_anchors(match));
  }
};

}  // namespace feedline
