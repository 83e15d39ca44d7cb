#pragma once

#include <string_view>
#include <type_traits>
#include <vector>

// Converts between vectors of plain structs and their bytes, for the cached index of a table.

namespace feedline {

template <typename Item>
std::string_view bytes_of_items(const std::vector<Item>& items) {
  static_assert(std::has_unique_object_representations_v<Item>);
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)};
}

template <typename Item>
std::vector<Item> items_of_bytes(std::string_view bytes) {
  std::vector<Item> items(bytes.size() / sizeof(Item));
  bytes.copy(reinterpret_cast<char*>(items.data()), items.size() * sizeof(Item));
  return items;
}

}  // namespace feedline
