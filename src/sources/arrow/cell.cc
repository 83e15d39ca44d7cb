#include "sources/arrow/cell.h"

#include <algorithm>

#include "core/element.h"
#include "core/text.h"

namespace feedline::arrow {
namespace {

Value leaf_value(const Cell& cell, int64_t leaf) {
  if (!cell.leaves.offsets.empty()) return std::string(cell.string(leaf));
  const DType dtype = cell.values.dtype();
  const double number = load_element(cell.values.data(), dtype, leaf);
  if (dtype == DType::kBool) return number != 0;
  if (is_float(dtype) || (dtype == DType::kUint64 && cell.values.data<int64_t>()[leaf] < 0)) {
    return number;
  }
  return dtype_size(dtype) == 8 ? cell.values.data<int64_t>()[leaf] : static_cast<int64_t>(number);
}

Value nested_value(const Cell& cell, size_t depth, int64_t item) {
  if (depth == cell.lists.size()) {
    return cell.leaves.is_null(item) ? Value() : leaf_value(cell, item);
  }
  const Cell::Items& lists = cell.lists[depth];
  if (lists.is_null(item)) return {};
  List list;
  for (int64_t inner = lists.start(item); inner < lists.start(item + 1); ++inner) {
    list.push_back(nested_value(cell, depth + 1, inner));
  }
  return list;
}

}  // namespace

Cell Cell::of_string(std::optional<Array> bytes) {
  if (!bytes) return {.leaves = {.offsets = {0, 0}, .nulls = {true}}};
  return {.leaves = {.offsets = {0, bytes->size()}}, .values = std::move(*bytes)};
}

bool Cell::has_null_list() const {
  return std::ranges::any_of(lists, [](const Items& items) { return !items.nulls.empty(); });
}

std::optional<Shape> Cell::shape() const {
  Shape shape;
  for (const Items& items : lists) {
    if (items.count == 0) break;
    const int64_t length = items.start(1);
    for (int64_t item = 2; item < std::ssize(items.offsets); ++item) {
      if (items.offsets[item] - items.offsets[item - 1] != length) return std::nullopt;
    }
    shape.push_back(length);
  }
  return shape;
}

std::string_view Cell::string(int64_t leaf) const {
  return {values.data<char>() + leaves.start(leaf),
          static_cast<size_t>(leaves.start(leaf + 1) - leaves.start(leaf))};
}

Value Cell::to_value() const { return nested_value(*this, 0, 0); }

}  // namespace feedline::arrow
