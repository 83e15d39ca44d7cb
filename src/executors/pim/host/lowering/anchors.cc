#include "executors/pim/host/lowering/anchors.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/hash.h"
#include "executors/pim/dpu/parameters/anchors.h"
#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {
namespace {

constexpr double kLongestSide = 32000;
constexpr double kFurthest = 1 << 18;
constexpr double kFine = 1 << FL_BOX_FINE_BITS;
constexpr int kWhole = 1 << FL_SHARE_BITS;

int32_t fixed(double value) { return static_cast<int32_t>(std::lround(value)); }

FlBox fixed(const Edges& box, double units) {
  return {{fixed(box[0] * units), fixed(box[2] * units)},
          {fixed(box[1] * units), fixed(box[3] * units)}};
}

bool is_near(const Edges& box, double units) {
  return std::ranges::all_of(box, [&](float edge) { return std::abs(edge * units) < kFurthest; });
}

/// Returns how many fixed-point units a pixel has on the DPU, or 0 if the anchors do not fit.
double units_for(const AnchorSet& anchors) {
  thread_local std::pair<uint64_t, double> last;
  if (last.first == anchors.key()) return last.second;
  double longest = 0;
  for (int64_t i = 0; i < anchors.size(); ++i) {
    const auto [left, top, right, bottom] = anchors[i];
    longest = std::max({longest, double{right} - left, double{bottom} - top});
  }
  // The lower limit on the longest side keeps float32 areas far from underflow.
  double units = longest > 1e-3 ? kLongestSide / longest : 0;
  for (int64_t i = 0; i < anchors.size(); ++i) {
    if (!is_near(anchors[i], units)) units = 0;
  }
  last = {anchors.key(), units};
  return units;
}

// The margin bounds the error of the overlap ratio I / (A + B), where I is the intersection, A the
// anchor's area and B the box's. An anchor's edges are off by half a unit. A box's are off by that,
// and by under 8 sixteenths from the transform. So each length is off by under 2, and A and I each
// by under P = 2 (width + height) + 4. The error of B, times the ratio, is under P too, since I / B
// times a side of the box is at most that side of I. The ratio is at most a half, so it is off by
// under (P + P / 2 + P) / A. The final 4 covers the DPU's division, the rounding of the threshold,
// and float32's own error, which is under a millionth.
FlAnchor lower_anchor(const Edges& edges, double units) {
  const FlBox box = fixed(edges, units);
  const int32_t width = box.x.end - box.x.begin;
  const int32_t height = box.y.end - box.y.begin;
  const double error = 2.5 * (2 * (width + height) + 4) / (area_of(edges) * units * units);
  return {box, static_cast<uint32_t>(std::max(width * height, 1)),
          fixed(std::ceil(std::min(error, 1.0) * kWhole)) + 4};
}

int64_t block_count(const AnchorSet& anchors) {
  return (anchors.size() + FL_BLOCK_ANCHORS - 1) / FL_BLOCK_ANCHORS;
}

/// Writes the anchors as FlAnchorBlocks. The last anchor is repeated to fill its block.
void write_blocks(const AnchorSet& anchors, double units, std::span<uint8_t> out) {
  const auto widen = [](FlSpan& hull, FlSpan span) {
    hull = {std::min(hull.begin, span.begin), std::max(hull.end, span.end)};
  };
  for (int64_t number = 0; number < block_count(anchors); ++number) {
    int64_t next = number * FL_BLOCK_ANCHORS;
    FlAnchorBlock block{.hull = fixed(anchors[next], units)};
    for (FlAnchor& anchor : block.anchors) {
      anchor = lower_anchor(anchors[std::min(next++, anchors.size() - 1)], units);
      widen(block.hull.x, anchor.box.x);
      widen(block.hull.y, anchor.box.y);
    }
    std::memcpy(&out[number * sizeof block], &block, sizeof block);
  }
}

bool fits(const AnchorMatch& match, double units) {
  const BoxTransform& transform = match.transform;
  const auto is_upright = [&](const Edges& box) {
    return is_near(box, units) && box[0] <= box[2] && box[1] <= box[3];
  };
  const auto box_fits = [&](const Edges& box) {
    const Edges moved = transform(box);
    return is_upright(box) && is_upright(moved) && area_of(moved) * units * units < 0x1p31;
  };
  const auto axis_fits = [&](size_t i) {
    return std::abs(transform.scale[i]) <= 4 && std::abs(transform.shift[i] * units) < kFurthest;
  };
  return units > 0 && match.boxes.size() <= FL_MAX_BOXES && axis_fits(0) && axis_fits(1) &&
         match.threshold > 0 && match.threshold <= 1 &&
         (!transform.clip || is_upright(*transform.clip)) &&
         std::ranges::all_of(match.boxes, box_fits);
}

std::vector<uint8_t> parameters_of(const AnchorMatch& match, double units) {
  const BoxTransform& transform = match.transform;
  const FlSpan all{INT32_MIN, INT32_MAX};
  const FlBox clip = transform.clip ? fixed(*transform.clip, units * kFine) : FlBox{all, all};
  const auto axis = [&](size_t i, FlSpan span) {
    return FlBoxAxis{fixed(transform.scale[i] * (1 << FL_BOX_SCALE_BITS)),
                     fixed(transform.shift[i] * units * kFine), span};
  };
  std::vector<uint8_t> parameters = to_parameters(FlAnchorMatch{
      axis(0, clip.x), axis(1, clip.y), static_cast<uint32_t>(block_count(*match.anchors)),
      static_cast<uint32_t>(match.boxes.size()),
      fixed(match.threshold / (1.0 + match.threshold) * kWhole)});
  for (const Edges& edges : match.boxes) {
    const FlBox box = fixed(edges, units * kFine);
    append_bytes(parameters, &box, sizeof box);
  }
  return parameters;
}

constexpr int64_t kMatchBytes = FL_BLOCK_ANCHORS * sizeof(int16_t);

int64_t block_output_bytes(const AnchorMatch& match) {
  return row_pitch(kMatchBytes + static_cast<int64_t>(match.boxes.size() * sizeof(FlShareRange)));
}

/// Turns the DPU's output into the final matches, and decides the close cases in float32.
class MatchResolver {
 public:
  MatchResolver(const AnchorMatch& match, std::span<const uint8_t> output, HostMatchWork& work)
      : match_(match), anchors_(*match.anchors), output_(output), work_(work) {
    for (int32_t number = 0; number < std::ssize(match.boxes); ++number) {
      const Edges box = match.transform(match.boxes[number]);
      if (area_of(box) > 0) boxes_.emplace_back(number, box);
    }
  }

  std::vector<int32_t> matches() const {
    std::vector<int32_t> matches(block_count(anchors_) * FL_BLOCK_ANCHORS);
    for (int64_t block = 0; block < block_count(anchors_); ++block) {
      const auto decided = read<std::array<int16_t, FL_BLOCK_ANCHORS>>(block, 0);
      std::ranges::copy(decided, &matches[block * FL_BLOCK_ANCHORS]);
    }
    matches.resize(anchors_.size());
    for (int64_t i = 0; i < anchors_.size(); ++i) {
      if (matches[i] == FL_UNSURE) matches[i] = best_box(i);
    }
    for (const auto& [number, box] : boxes_) matches[best_anchor(number, box)] = number;
    return matches;
  }

 private:
  template <typename T>
  T read(int64_t block, size_t offset) const {
    T value{};
    std::memcpy(&value, &output_[block * block_output_bytes(match_) + offset], sizeof value);
    return value;
  }

  int32_t best_box(int64_t anchor) const {
    ++work_.anchors;
    work_.overlaps += std::ssize(boxes_);
    int32_t winner = FL_NO_BOX;
    float best = std::nextafter(match_.threshold, 0.0F);
    for (const auto& [number, box] : boxes_) {
      float overlap = 0;
      anchors_.overlaps(box, anchor, {&overlap, 1});
      if (overlap > best) std::tie(best, winner) = std::pair(overlap, number);
    }
    return winner;
  }

  /// Returns the anchor that overlaps the box most. Anchors of one shape that all contain a box
  /// differ only by float32's rounding, so the DPU only reports which blocks may hold the best one.
  int64_t best_anchor(int32_t number, const Edges& box) const {
    const auto range = [&](int64_t block) {
      return read<FlShareRange>(block, kMatchBytes + number * sizeof(FlShareRange));
    };
    int16_t least = 1;
    for (int64_t block = 0; block < block_count(anchors_); ++block) {
      least = std::max(least, range(block).least);
    }
    int64_t winner = 0;
    float best = 0;
    std::array<float, FL_BLOCK_ANCHORS> overlaps{};
    for (int64_t block = 0; block < block_count(anchors_); ++block) {
      if (range(block).most < least) continue;
      const int64_t first = block * FL_BLOCK_ANCHORS;
      const int64_t count = std::min<int64_t>(FL_BLOCK_ANCHORS, anchors_.size() - first);
      anchors_.overlaps(box, first, std::span(overlaps).first(count));
      work_.overlaps += count;
      for (int64_t i = 0; i < count; ++i) {
        if (overlaps[i] > best) std::tie(best, winner) = std::pair(overlaps[i], first + i);
      }
    }
    return winner;
  }

  const AnchorMatch& match_;
  const AnchorSet& anchors_;
  std::span<const uint8_t> output_;
  HostMatchWork& work_;
  /// The boxes that are not empty after the transform, with their numbers.
  std::vector<std::pair<int32_t, Edges>> boxes_;
};

}  // namespace

std::optional<Task> lower(const AnchorMatch& match, int copies,
                          std::function<void(std::span<const int32_t>)> done,
                          HostMatchWork* host_work) {
  const AnchorSet& anchors = *match.anchors;
  const double units = units_for(anchors);
  if (!fits(match, units)) return std::nullopt;
  const uint64_t copy =
      XXH3_64bits(match.boxes.data(), match.boxes.size() * sizeof(Edges)) % copies;
  Task task;
  task.input_bytes = block_count(anchors) * static_cast<int64_t>(sizeof(FlAnchorBlock));
  task.resident_key = mix_bits(anchors.key() + copy);
  task.write_input = [set = match.anchors, units](std::span<uint8_t> out) {
    write_blocks(*set, units, out);
  };
  task.passes.push_back({.program = "anchors",
                         .parameters = parameters_of(match, units),
                         .output_bytes = block_count(anchors) * block_output_bytes(match),
                         .predicted_cycles = anchors.size() * (15 + 18 * std::ssize(match.boxes))});
  task.read_output = [match, done = std::move(done), host_work](std::span<const uint8_t> output) {
    HostMatchWork ignored;
    done(MatchResolver(match, output, host_work != nullptr ? *host_work : ignored).matches());
  };
  return task;
}

}  // namespace feedline::pim
