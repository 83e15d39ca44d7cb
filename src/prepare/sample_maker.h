#pragma once

#include <optional>
#include <string>
#include <vector>

#include "feedline/source.h"
#include "ops/prefix.h"
#include "ops/sequence.h"

namespace feedline {

/// Takes samples through a prefix, as far as their result can be kept. Any thread may use it.
class SampleMaker {
 public:
  /// One sample, ready for its shard.
  struct Made {
    std::string record;
    std::optional<Sample> raw;  ///< As the source gave it, unless it could not.
    std::optional<DataError> error;
    // Digests, or 0 where there is nothing.
    uint64_t input = 0;
    uint64_t output = 0;
    // Of the fields' values.
    int64_t input_bytes = 0;
    int64_t output_bytes = 0;
    /// Whether some steps are left to the reader, since storing their result would change a batch.
    bool is_held_back = false;
    /// Whether that would be so if a later step cropped its audio.
    bool is_from_lossy = false;
  };

  /// Both must outlive it.
  SampleMaker(const Source& source, const Prefix& prefix);

  Made make(int64_t index, Backend& backend) const;

  /// The `identity_of` each step.
  const List& steps() const { return steps_; }
  /// Whether a step runs code of the user's.
  bool has_function() const { return last_function_ > 0; }

 private:
  void fill(Made& made, int64_t index, Backend& backend) const;

  const Source& source_;
  const Prefix& prefix_;
  Sequence sequence_;
  List steps_;
  size_t last_function_ = 0;  ///< How many steps it takes to get past all that hold one.
};

/// What `SampleMaker::Made::input` would be.
uint64_t digest_of_input(const Source& source, int64_t index);

}  // namespace feedline
