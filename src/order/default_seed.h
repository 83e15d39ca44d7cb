#pragma once

#include <memory>

#include "order/position.h"

namespace feedline {

/// The seed of a loader that was given none.
///
/// Loaders that are alike in their number of samples, batch size, kind of order and steps form a
/// family, which has seeds of its own. Each takes the next of those when it first needs one. The
/// seeds are the same in every process, so ranks agree and a rerun repeats. With several ranks, a
/// loader that was only looked at gives its seed back, since one rank alone may have made it.
class DefaultSeed {
 public:
  struct Family {
    uint64_t key = 0;
    /// Each rank counts for itself, even where several are in one process.
    World world;

    auto operator<=>(const Family&) const = default;
  };

  /// The seed. Unless `is_final`, it is held only while the iterator of `loop` exists.
  int64_t take(const Family& family, bool is_final,
               const std::shared_ptr<IteratorState>& loop = nullptr);
  /// Takes the seed of a state. The family's next loader then gets the seed that followed it.
  void adopt(const Family& family, int64_t seed);

 private:
  struct Claim;
  struct Claims;

  static Claims& claims_of(const Family& family);

  std::shared_ptr<Claim> claim_;
};

}  // namespace feedline
