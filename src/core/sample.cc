#include "feedline/sample.h"

#include <algorithm>
#include <cstring>

namespace feedline {

Array pack_strings(const std::vector<std::string_view>& strings) {
  int64_t total = 0;
  for (const std::string_view string : strings) {
    if (string.size() > UINT32_MAX) throw DataError("a string in a list has 4 GiB or more");
    total += static_cast<int64_t>(sizeof(uint32_t) + string.size());
  }
  Array packed(DType::kUint8, {total});
  char* out = packed.data<char>();
  for (const std::string_view string : strings) {
    const auto length = static_cast<uint32_t>(string.size());
    std::memcpy(out, &length, sizeof length);
    out = std::ranges::copy(string, out + sizeof length).out;
  }
  return packed;
}

std::vector<std::string_view> unpack_strings(const Array& packed) {
  std::vector<std::string_view> strings;
  for (std::string_view rest(packed.data<char>(), packed.byte_size()); !rest.empty();) {
    uint32_t length = 0;
    if (rest.size() >= sizeof length) std::memcpy(&length, rest.data(), sizeof length);
    if (rest.size() < sizeof length + length) throw DataError("not a packed list of strings");
    strings.push_back(rest.substr(sizeof length, length));
    rest.remove_prefix(sizeof length + length);
  }
  return strings;
}

}  // namespace feedline
