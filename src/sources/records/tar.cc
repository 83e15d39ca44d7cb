#include "sources/records/tar.h"

#include <algorithm>
#include <charconv>

#include "core/fail.h"
#include "core/text.h"

namespace feedline {
namespace {

constexpr int64_t kBlock = 512;
constexpr int64_t kMaxMetadata = 1 << 20;
constexpr size_t kChecksumAt = 148;
constexpr size_t kChecksumSize = 8;

std::string_view until_null(std::string_view text) { return text.substr(0, text.find('\0')); }

// Parses octal digits or, after a byte of 0x80, base 256. The result is negative for anything else.
int64_t read_number(std::string_view field) {
  int64_t number = 0;
  if (field[0] == '\x80') {
    for (const unsigned char byte : field.substr(1)) {
      if (number >> 54 != 0) return -1;
      number = number << 8 | byte;
    }
    return number;
  }
  const std::string_view digits = trim(until_null(field));
  return std::from_chars(digits.begin(), digits.end(), number, 8).ptr == digits.end() ? number : -1;
}

[[noreturn]] void refuse_header(int64_t offset) {
  if (offset == 0) throw DataError(kNotTar);
  fail<DataError>("the header at offset {} is damaged", offset);
}

/// What the headers before a member's own say about it.
struct Overrides {
  std::optional<std::string> name;
  std::optional<int64_t> size;
  bool sparse = false;

  // Parses lines of "<length> <key>=<value>". Returns whether they are well formed.
  bool read_pax(std::string_view lines) {
    while (!lines.empty() && lines[0] != '\0') {
      const size_t space = lines.find(' ');
      const size_t equals = lines.find('=');
      const auto length = parse_number<size_t>(lines.substr(0, space));
      if (!length || *length > lines.size() || space >= equals || equals >= *length - 1 ||
          *length == 0) {
        return false;
      }
      const std::string_view key = lines.substr(space + 1, equals - space - 1);
      const std::string_view value = lines.substr(equals + 1, *length - equals - 2);
      if (key == "path") name = value;
      if (key == "size") size = parse_number<int64_t>(value).value_or(-1);
      if (key.starts_with("GNU.sparse.")) sparse = true;
      lines.remove_prefix(*length);
    }
    return true;
  }
};

std::string name_in(std::string_view header) {
  const std::string_view name = until_null(header.substr(0, 100));
  // GNU's format has a different magic, and keeps times where ustar has the prefix.
  const bool is_ustar = until_null(header.substr(257, 6)) == "ustar";
  const std::string_view prefix = is_ustar ? until_null(header.substr(345, 155)) : "";
  return prefix.empty() ? std::string(name) : fmt::format("{}/{}", prefix, name);
}

TarMember::Type type_of(char flag, std::string_view name) {
  using enum TarMember::Type;
  if (flag == '5' || name.ends_with('/')) return kFolder;
  if (flag == '1' || flag == '2') return kLink;
  return flag == '0' || flag == '\0' || flag == '7' ? kFile : kOther;
}

}  // namespace

void refuse_cut_tar(const ByteReader& file, int64_t start) {
  if (start == file.end()) {
    fail<DataError>("the file is cut off: it ends at offset {}, without an end marker", start);
  }
  fail<DataError>("the file is cut off: it ends at offset {}, inside the member at offset {}",
                  file.end(), start);
}

bool starts_with_tar_header(std::string_view head) {
  if (std::ssize(head) < kBlock) return false;
  int sum = 0;
  int high_bytes = 0;  // Some old programs sum signed bytes.
  const auto add = [&](std::string_view bytes) {
    for (const unsigned char byte : bytes) {
      sum += byte;
      high_bytes += byte >> 7;
    }
  };
  add(head.substr(0, kChecksumAt));
  add(std::string(kChecksumSize, ' '));
  add(head.substr(kChecksumAt + kChecksumSize, kBlock - kChecksumAt - kChecksumSize));
  const int64_t stored = read_number(head.substr(kChecksumAt, kChecksumSize));
  return stored == sum || (stored > 0 && stored == sum - 256 * high_bytes);
}

std::optional<TarMember> read_tar_member(ByteReader& file, int64_t offset) {
  const int64_t start = offset;
  Overrides overrides;
  while (true) {
    const std::string_view header = file.view(offset, kBlock);
    if (std::ssize(header) < kBlock) offset == 0 ? refuse_header(0) : refuse_cut_tar(file, start);
    if (header.find_first_not_of('\0') == std::string_view::npos && offset == start) {
      return std::nullopt;
    }
    if (!starts_with_tar_header(header)) refuse_header(offset);

    const char flag = header[156];
    const bool is_metadata = std::string_view("xXgLK").find(flag) != std::string_view::npos;
    int64_t size = read_number(header.substr(124, 12));
    if (!is_metadata) size = overrides.size.value_or(size);
    if (flag >= '1' && flag <= '6') size = 0;  // Links, devices and folders have no content.
    if (size < 0 || (is_metadata && size > kMaxMetadata)) refuse_header(offset);
    const int64_t content = offset + kBlock;
    if (size > (file.end() - content) / kBlock * kBlock) refuse_cut_tar(file, start);
    const int64_t end = content + (size + kBlock - 1) / kBlock * kBlock;

    if (!is_metadata) {
      if (flag == 'S' || overrides.sparse) {
        fail<DataError>("the member at offset {} is sparse; pack it without --sparse", start);
      }
      std::string name = overrides.name ? std::move(*overrides.name) : name_in(header);
      const TarMember::Type type = type_of(flag, name);
      return TarMember{std::move(name), type, content, size, end};
    }
    // A global header is returned by itself, since it may be the last thing in the file.
    if (flag == 'g' && offset == start)
      return TarMember{"", TarMember::Type::kFolder, content, 0, end};
    if (flag == 'L') overrides.name = until_null(file.view(content, size));
    if ((flag == 'x' || flag == 'X') && !overrides.read_pax(file.view(content, size))) {
      refuse_header(offset);
    }
    offset = end;
  }
}

void check_tar_end(ByteReader& file, int64_t offset) {
  for (int64_t at = offset; at < file.end(); at += kBlock) {
    if (file.view(at, kBlock).find_first_not_of('\0') == std::string_view::npos) continue;
    if (offset == 0) refuse_header(0);
    fail<DataError>(
        "data follows the end marker at offset {}; the file is damaged, or was joined with cat "
        "and not tar --concatenate",
        offset);
  }
}

}  // namespace feedline
