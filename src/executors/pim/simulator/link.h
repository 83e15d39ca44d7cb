#pragma once

#include <cstdint>

// A model of the link between the host and the DPUs. Published measurements of it differ by a
// factor of 2 to 3, so every time is a range.

namespace feedline::pim {

struct Seconds {
  double low = 0;
  double high = 0;
};

/// Counts the transfers in one direction.
struct Transfers {
  /// Counts one transfer of `length` bytes for each of `dpus` DPUs, in a rank of `rank_size`.
  /// `useful` is the total without padding.
  void add(int64_t length, int dpus, int rank_size, int64_t useful);
  Transfers& operator+=(const Transfers& other);

  int64_t count = 0;
  int64_t useful_bytes = 0;
  /// The bytes including the padding that gives all DPUs of a transfer the same length.
  int64_t padded_bytes = 0;
  /// The most that the bus may have carried, given that eight DPUs share each cache line.
  int64_t bus_bytes = 0;
  /// The sum of the transfers' lengths, which is what a DPU that took part in all of them moved.
  int64_t length_bytes = 0;
};

/// Counts all of the host's transfers and launches.
struct Traffic {
  Traffic& operator+=(const Traffic& other);

  Transfers to_dpus;
  Transfers from_dpus;
  /// The cost of a load is unpublished. Each counts as a transfer of a full IRAM to every DPU.
  Transfers program_loads;
  int64_t launches = 0;
};

/// Returns how long `traffic` takes if it is divided evenly among `ranks` ranks that work in
/// parallel. It may have been counted on another number of ranks, so this extrapolates. A rank
/// cannot compute during this time.
Seconds link_seconds(const Traffic& traffic, int ranks);

}  // namespace feedline::pim
