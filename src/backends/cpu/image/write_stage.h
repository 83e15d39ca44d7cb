#pragma once

#include <array>
#include <optional>
#include <vector>

#include "backends/cpu/image/row_kernels.h"
#include "backends/cpu/image/strip.h"

namespace feedline::cpu {

/// A plan's pointwise primitives as a lookup table: the result for each byte value of each channel.
class ValueTable {
 public:
  explicit ValueTable(const Plan& plan);

  /// Returns whether `plan` has the same channels and pointwise primitives, so that it can reuse
  /// this table.
  bool serves(const Plan& plan) const;
  /// Returns the table, with 256 values for each channel.
  const Array& values() const { return values_; }
  /// Returns each channel's scaling if vector arithmetic gives the table's values, which is faster
  /// than looking them up.
  const std::optional<std::array<Scaling, kMaxFusedChannels>>& scalings() const {
    return scalings_;
  }

 private:
  std::vector<Primitive> primitives_;
  Array values_;
  std::optional<std::array<Scaling, kMaxFusedChannels>> scalings_;
};

/// The last stage of a pass: flips, converts and lays out the rows, straight into `out`.
/// `table` is null if the plan has no pointwise primitive.
std::unique_ptr<Stage> make_write_stage(const Plan& plan, const ValueTable* table, Layout layout,
                                        const Array& out, Arena& arena);

}  // namespace feedline::cpu
