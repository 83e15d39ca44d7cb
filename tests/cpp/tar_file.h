#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace feedline::test {

/// Returns a tar file with one member, whose content has at most 512 bytes.
inline std::string tar_with(std::string_view name, std::string_view content) {
  std::string file(2048, '\0');
  file.replace(0, name.size(), name).replace(124, 4, fmt::format("{:04o}", content.size()));
  file.replace(148, 8, 8, ' ').replace(512, content.size(), content);
  int sum = 0;
  for (const unsigned char byte : file.substr(0, 512)) sum += byte;
  return file.replace(148, 6, fmt::format("{:06o}", sum));
}

}  // namespace feedline::test
