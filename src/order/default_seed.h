#pragma once

#include <memory>

#include "order/position.h"

namespace feedline {

/// The seed of a loader that was given none.
///
/// Loaders with the same number of samples, batch size, kind of order and steps form a family,
/// which has its own sequence of seeds. Each loader takes the next seed when it first needs one.
/// The sequence is the same in every process, so ranks agree and a rerun repeats. With several
/// ranks, a loader that was only previewed releases its seed again, since only one rank may have
/// made it.
class DefaultSeed {
 public:
  struct Family {
    uint64_t key = 0;
    /// Each rank has its own sequence position, even if several ranks are in one process.
    World world;

    auto operator<=>(const Family&) const = default;
  };

  /// Returns the loader's seed. Unless `is_final`, the seed is reserved only while the iterator of
  /// `loop` exists.
  int64_t take(const Family& family, bool is_final,
               const std::shared_ptr<IteratorState>& loop = nullptr);
  /// Takes over the seed of a loaded state. The family's next loader gets the seed that follows it.
  void adopt(const Family& family, int64_t seed);

 private:
  struct Claim;
  struct Claims;

  static Claims& claims_of(const Family& family);

  std::shared_ptr<Claim> claim_;
};

}  // namespace feedline
