#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/byte_reader.h"

// Reads tar files in the ustar, GNU and pax formats. Bad files throw DataError with the offset.

namespace feedline {

struct TarMember {
  enum class Type : uint8_t { kFile, kFolder, kLink, kOther };

  std::string name;
  Type type = Type::kFile;
  int64_t offset = 0;  ///< Where the member's content starts.
  int64_t size = 0;
  int64_t end = 0;  ///< Where the next member starts.
};

inline constexpr const char* kNotTar = "it is not a tar file: there is no valid header at offset 0";

bool starts_with_tar_header(std::string_view head);

/// Throws for a file that ends within the member at `start`, or just before it.
[[noreturn]] void refuse_cut_tar(const ByteReader& file, int64_t start);

/// Returns the member whose headers start at `offset`, or nothing if the end marker starts there.
std::optional<TarMember> read_tar_member(ByteReader& file, int64_t offset);

/// Throws unless only zeros follow `offset`. Anything else would be samples that are never read.
void check_tar_end(ByteReader& file, int64_t offset);

}  // namespace feedline
