#pragma once

#include <cstdint>

// The link between the host and the DPUs. Published measurements of it differ by a factor of 2 to
// 3, so every time is a range.

namespace feedline::pim {

struct Seconds {
  double low = 0;
  double high = 0;
};

/// The transfers of one direction.
struct Transfers {
  /// Adds one of `length` bytes for each of `dpus`, out of a rank of `rank_size`.
  void add(int64_t length, int dpus, int rank_size, int64_t useful);
  Transfers& operator+=(const Transfers& other);

  int64_t count = 0;
  int64_t useful_bytes = 0;
  /// With the padding to one length.
  int64_t padded_bytes = 0;
  /// The most that the bus may have carried: eight DPUs share each cache line.
  int64_t bus_bytes = 0;
  /// The lengths alone, as one DPU that took part in all would see them.
  int64_t length_bytes = 0;
};

/// All that the host did with ranks.
struct Traffic {
  Traffic& operator+=(const Traffic& other);

  Transfers to_dpus;
  Transfers from_dpus;
  /// Their cost is unpublished. Each counts as a transfer of a full IRAM to every DPU.
  Transfers program_loads;
  int64_t launches = 0;
};

/// How long `traffic` takes if `ranks` share it evenly and work at once. The ranks that it was
/// counted on do not matter, so this extrapolates. A rank cannot compute during this time.
Seconds link_seconds(const Traffic& traffic, int ranks);

}  // namespace feedline::pim
