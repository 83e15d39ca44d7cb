#include "sources/coco/keypoint_mirrors.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "core/field_names.h"
#include "core/text.h"

namespace feedline::mscoco {
namespace {

constexpr size_t kLongestName = 256;

// Returns what the right-hand partner of a lower-case name may be called, for names such as
// "left_eye", "lwrist" and "ear.l".
std::vector<std::string> names_on_the_right(const std::string& name) {
  std::vector<std::string> names;
  if (name.size() > kLongestName) return names;
  if (const size_t at = name.find("left"); at != std::string::npos) {
    names.push_back(std::string(name).replace(at, 4, "right"));
  }
  for (size_t at = name.find('l'); at != std::string::npos; at = name.find('l', at + 1)) {
    names.push_back(std::string(name).replace(at, 1, "r"));
  }
  return names;
}

// Returns nothing if the names are only numbers, or if one has a side but no partner.
std::optional<std::vector<int32_t>> mirror_by_names(const std::vector<std::string>& names) {
  std::unordered_map<std::string, int32_t> numbers;
  for (int32_t i = 0; i < std::ssize(names); ++i) numbers.emplace(lower_case(names[i]), i);
  std::vector<int32_t> mirrored(names.size());
  std::iota(mirrored.begin(), mirrored.end(), 0);
  for (int32_t i = 0; i < std::ssize(names); ++i) {
    for (const std::string& name : names_on_the_right(lower_case(names[i]))) {
      const auto partner = numbers.find(name);
      if (partner == numbers.end() || mirrored[i] != i ||
          mirrored[partner->second] != partner->second)
        continue;
      std::swap(mirrored[i], mirrored[partner->second]);
    }
  }
  for (int32_t i = 0; i < std::ssize(names); ++i) {
    const bool is_number = names[i].find_first_not_of("0123456789") == std::string::npos;
    const bool has_side = NameWords(names[i]).has({"left", "right", "l", "r"});
    if (mirrored[i] == i && (is_number || has_side)) return std::nullopt;
  }
  return mirrored;
}

}  // namespace

KeypointMirrors::KeypointMirrors(const AnnotationFile& file) : count_(file.keypoint_count) {
  bool is_known = true;
  for (const Object& object : file.objects) {
    if (!is_known) break;
    if (object.keypoints.size == 0 || by_category_.contains(object.category)) continue;
    const auto names = file.keypoint_names.find(object.category);
    auto mirrored =
        names != file.keypoint_names.end() ? mirror_by_names(names->second) : std::nullopt;
    is_known = mirrored.has_value();
    by_category_[object.category] = std::move(mirrored).value_or(std::vector<int32_t>());
  }
  const auto is_like_first = [&](const auto& entry) {
    return entry.second == by_category_.begin()->second;
  };
  if (count_ < 2 || by_category_.empty()) {  // There is nothing to swap.
    by_category_.clear();
  } else if (!is_known) {
    common_ = std::make_shared<const std::vector<int32_t>>();
  } else if (std::ranges::all_of(by_category_, is_like_first)) {
    const Object any{.category = by_category_.begin()->first};
    common_ = of({&any, 1});
  }
}

std::shared_ptr<const std::vector<int32_t>> KeypointMirrors::of(
    std::span<const Object> objects) const {
  if (common_ || by_category_.empty() || objects.empty()) return common_;
  std::vector<int32_t> mirrored(objects.size() * count_);
  auto row = mirrored.begin();
  for (const Object& object : objects) {
    std::iota(row, row + count_, 0);
    const auto own = by_category_.find(object.category);
    if (own != by_category_.end()) std::ranges::copy(own->second, row);
    row += count_;
  }
  return std::make_shared<const std::vector<int32_t>>(std::move(mirrored));
}

}  // namespace feedline::mscoco
