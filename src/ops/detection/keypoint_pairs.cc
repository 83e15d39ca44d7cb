#include "ops/detection/keypoint_pairs.h"

#include <algorithm>
#include <set>

#include "core/fail.h"

namespace feedline {
namespace {

int64_t keypoints_per_object(const Field& field) { return field.array.shape().rbegin()[1]; }

bool mirrored_fits(const Field& field) {
  const int64_t count = keypoints_per_object(field);
  const int64_t entries = std::ssize(*field.mirrored);
  return entries > 0 &&
         (entries == count || entries == field.array.size() / field.array.shape().back()) &&
         std::ranges::all_of(*field.mirrored, [&](int32_t other) { return other < count; });
}

}  // namespace

void swap_mirrored(const Field& field) {
  if (!field.mirrored || !mirrored_fits(field)) return;
  const std::vector<int32_t>& mirrored = *field.mirrored;
  const int64_t stride = field.array.shape().back();
  const int64_t count = keypoints_per_object(field);
  for (int64_t i = 0; i < field.array.size() / stride; ++i) {
    const int64_t other = i - i % count + mirrored[i % mirrored.size()];
    float* point = field.array.data<float>() + i * stride;
    if (other > i) std::swap_ranges(point, point + stride, point + (other - i) * stride);
  }
}

Parameter KeypointPairs::parameter() {
  return {"keypoint_pairs", "str | Sequence[Sequence[int]] | None", Value(),
          "The pairs of keypoint indices that a flip swaps, such as the left and "
          R"(right eyes, or "coco" for COCO's 17 keypoints. By default, those that a )"
          "`Coco` file names left and right, and none for other sources.",
          true};
}

KeypointPairs::KeypointPairs(const Args& args)
    : owner_(args.owner()), is_given_(args.has("keypoint_pairs")) {
  if (!is_given_) return;
  const Value& given = args["keypoint_pairs"];
  if (given.is_string() && given.as_string() == "coco") {
    for (int64_t keypoint = 1; keypoint <= 16; ++keypoint)
      ends_.push_back(keypoint);  // All but the nose.
    return;
  }
  const auto refuse = [&] {
    args.reject("keypoint_pairs",
                R"("coco", or pairs of different numbers, such as [(1, 2), (3, 4)])");
  };
  if (!given.is_list()) refuse();
  std::set<int64_t> seen;
  for (const Value& pair : given.as_list()) {
    if (!pair.is_list() || pair.as_list().size() != 2) refuse();
    for (const Value& end : pair.as_list()) {
      if (!end.is_int() || end.as_int() < 0 || !seen.insert(end.as_int()).second) refuse();
      ends_.push_back(end.as_int());
    }
  }
}

void KeypointPairs::check(const std::string& name, const Field& field) const {
  if (field.kind != Kind::kKeypoints) return;
  if (!is_given_ && field.mirrored && !mirrored_fits(field)) {
    fail<ConfigError>(
        "{}: the source's names do not tell which of \"{}\" are left and right; pass "
        "keypoint_pairs=\"coco\", or the pairs' numbers, or [] if there are none",
        owner_, name);
  }
  if (ends_.empty() || field.array.size() == 0) return;
  if (std::ranges::max(ends_) >= keypoints_per_object(field)) {
    fail<DataError>("{}: keypoint_pairs names keypoint {}, but there are only {}", owner_,
                    std::ranges::max(ends_), keypoints_per_object(field));
  }
}

void KeypointPairs::swap(const Field& field) const {
  if (field.kind != Kind::kKeypoints) return;
  if (!is_given_) {
    swap_mirrored(field);
    return;
  }
  const int64_t stride = field.array.shape().back();
  const int64_t per_object = stride * keypoints_per_object(field);
  for (int64_t first = 0; first < field.array.size(); first += per_object) {
    float* object = field.array.data<float>() + first;
    for (size_t i = 0; i < ends_.size(); i += 2) {
      std::swap_ranges(object + ends_[i] * stride, object + (ends_[i] + 1) * stride,
                       object + ends_[i + 1] * stride);
    }
  }
}

}  // namespace feedline
