#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/byte_reader.h"

// Tar files in the ustar, GNU and pax formats. All of this throws DataError with the offset.

namespace feedline {

struct TarMember {
  enum class Type : uint8_t { kFile, kFolder, kLink, kOther };

  std::string name;
  Type type = Type::kFile;
  int64_t offset = 0;  ///< Of its content.
  int64_t size = 0;
  int64_t end = 0;  ///< Where the next member starts.
};

inline constexpr const char* kNotTar = "it is not a tar file: there is no valid header at offset 0";

bool starts_with_tar_header(std::string_view head);

/// The member whose headers start at `offset`, or nothing if the end marker does.
std::optional<TarMember> read_tar_member(ByteReader& file, int64_t offset);

/// Refuses anything but zeros from `offset` on: it would be samples that nobody reads.
void check_tar_end(ByteReader& file, int64_t offset);

}  // namespace feedline
