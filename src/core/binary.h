#pragma once

#include <isa-l/crc.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

// Helpers for binary file formats.

namespace feedline {

/// Reads a number from any address, aligned or not.
template <typename T>
T load_little_endian(const void* bytes) {
  static_assert(std::endian::native == std::endian::little);
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// Returns the CRC-32C of less than 2 GiB.
inline uint32_t crc32c(const void* bytes, size_t count) {
  auto* start = static_cast<unsigned char*>(const_cast<void*>(bytes));
  return ~crc32_iscsi(start, static_cast<int>(count), ~0U);
}

}  // namespace feedline
