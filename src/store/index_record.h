#pragma once

#include <xxhash.h>

#include <array>
#include <bit>
#include <cstdint>
#include <span>

namespace feedline {

/// Raise this with any change to an entry's layout, or to the files that hold entries. Files of
/// another version are ignored.
inline constexpr uint32_t kIndexVersion = 2;

static_assert(std::endian::native == std::endian::little, "index files go to other machines");

using IndexKey = std::array<uint64_t, 2>;

/// What precedes an entry's bytes, in the cache folder and in an index file.
struct IndexRecordHead {
  IndexKey key;
  uint64_t size;
  uint64_t checksum;

  static IndexRecordHead of(const IndexKey& key, std::span<const uint8_t> entry) {
    return {key, entry.size(),
            XXH3_64bits_withSeed(entry.data(), entry.size(), key[0] ^ std::rotl(key[1], 1))};
  }
  bool operator==(const IndexRecordHead&) const = default;
};

}  // namespace feedline
