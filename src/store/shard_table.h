#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedline {

/// The offsets of one shard's samples, as a scan finds them. It takes 4 bytes a sample, or 8 with
/// checksums.
class ShardTable {
 public:
  /// Adds the offset at which a sample starts or, last of all, at which the samples end. Offsets
  /// must increase.
  void add(int64_t offset) {
    while (offset >> 32 > std::ssize(carries_)) carries_.push_back(std::ssize(low_halves_));
    low_halves_.push_back(static_cast<uint32_t>(offset));
  }
  void shrink() {
    low_halves_.shrink_to_fit();
    checksums.shrink_to_fit();
  }

  int64_t samples() const { return std::max<int64_t>(std::ssize(low_halves_) - 1, 0); }
  /// Returns where a sample starts, which is also where the one before it ends.
  int64_t offset(int64_t sample) const {
    const int64_t high_half = std::ranges::upper_bound(carries_, sample) - carries_.begin();
    return high_half << 32 | low_halves_[sample];
  }

  uint64_t fingerprint(uint64_t seed) const;

  /// Serializes the table for the cache, with a checksum that holds only for this `version` of the
  /// shard.
  std::string serialize(uint64_t version) const;
  /// Returns nothing if the bytes are damaged, or were written for another version.
  static std::optional<ShardTable> deserialize(std::string_view bytes, uint64_t version);

  /// How many members of a tar file belong to no sample.
  int64_t ignored = 0;
  /// The last 4 bytes of each sample, in a format where they are a checksum of the rest.
  std::vector<uint32_t> checksums;
  /// Whatever else the scan found, in a form that only its format knows.
  std::string notes;

 private:
  std::vector<uint32_t> low_halves_;
  std::vector<int64_t> carries_;  ///< The first entry past each multiple of 2**32.
};

}  // namespace feedline
