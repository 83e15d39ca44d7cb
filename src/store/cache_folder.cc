#include "store/cache_folder.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "core/fail.h"
#include "core/threads/process.h"

namespace feedline {

std::string cache_folder() {
  const std::string home(environment_variable("HOME"));
  std::string folder(environment_variable("FEEDLINE_CACHE_DIR"));
  if (folder.starts_with("~/") && !home.empty()) folder.replace(0, 1, home);
  if (!folder.empty()) {
    std::error_code ignored;
    return std::filesystem::absolute(folder, ignored);
  }
  // The XDG specification says to ignore a relative path.
  const std::string caches(environment_variable("XDG_CACHE_HOME"));
  if (caches.starts_with('/')) return caches + "/feedline";
  return home.empty() ? "" : home + "/.cache/feedline";
}

// Caches leave the last of the disk free, since a checkpoint needs it more.
bool is_nearly_full(int descriptor) {
  constexpr uint64_t kMaxLeftFree = 1'000'000'000;
  struct statvfs disk{};
  return fstatvfs(descriptor, &disk) == 0 &&
         disk.f_bavail * disk.f_frsize <
             std::min<uint64_t>(kMaxLeftFree, disk.f_blocks * disk.f_frsize / 20);
}

int64_t parse_byte_size(std::string_view text, std::string_view what) {
  std::string compact;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) compact += static_cast<char>(std::toupper(letter));
  }
  double number = -1;
  std::string_view unit =
      std::from_chars(compact.data(), compact.data() + compact.size(), number).ptr;
  if (unit.ends_with('B')) unit.remove_suffix(1);
  const size_t prefix = unit.empty() ? std::string::npos : std::string_view("KMGT").find(unit[0]);
  if (prefix != std::string::npos) {
    const bool binary = unit.substr(1) == "I";
    number *= std::pow(binary ? 1024 : 1000, prefix + 1);
    unit.remove_prefix(binary ? 2 : 1);
  }
  if (!unit.empty() || !std::isfinite(number) || number < 0) {
    fail<ConfigError>(R"({} must be a size such as "20GB", "500MiB" or "0", got "{}")", what, text);
  }
  return static_cast<int64_t>(std::min(number, 0x1p62));
}

}  // namespace feedline
