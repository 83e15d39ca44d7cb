#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "core/hash.h"
#include "feedline/source.h"

namespace feedline {

/// A source whose samples are those of other sources.
class CompositeSource : public Source {
 public:
  virtual std::span<const SourcePtr> parts() const = 0;
  /// Returns the part that holds a sample, and the sample's index in that part.
  virtual std::pair<const Source*, int64_t> locate(int64_t index) const = 0;

  bool is_pure() const final { return std::ranges::all_of(parts(), &Source::is_pure); }

  // This leaves out how the parts are combined, which `fingerprint` covers.
  std::optional<uint64_t> fine_fingerprint() const final { return fine_fingerprint_of(parts()); }

  static std::optional<uint64_t> fine_fingerprint_of(std::span<const SourcePtr> sources) {
    std::optional<uint64_t> all;
    for (const SourcePtr& part : sources) {
      if (const auto fine = part->fine_fingerprint()) all = mix_bits(all.value_or(1) + *fine);
    }
    return all;
  }
};

}  // namespace feedline
