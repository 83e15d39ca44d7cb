#pragma once

#include <optional>
#include <string>
#include <vector>

#include "feedline/source.h"
#include "ops/prefix.h"
#include "ops/sequence.h"

namespace feedline {

/// Applies a prefix to samples, as far as the result can be stored, and encodes them as records.
/// Any thread may use it.
class SampleMaker {
 public:
  /// One sample, ready for its shard.
  struct Made {
    std::string record;
    /// If the record ends with an unpacked JPEG, the size of all that comes before that file's
    /// rows. Otherwise 0.
    int64_t head_bytes = 0;
    std::optional<Sample> raw;  ///< The sample as it was read, if it could be.
    std::optional<DataError> error;
    // Digests of the fields before and after the steps, or 0 if there are none.
    uint64_t input = 0;
    uint64_t output = 0;
    // The size of the fields' values before and after the steps.
    int64_t input_bytes = 0;
    int64_t output_bytes = 0;
    /// Whether some steps are left to the reader, since storing their result would change a batch.
    bool is_held_back = false;
    /// Whether steps would be held back if a later step cropped the audio.
    bool is_from_lossy = false;
  };

  /// `source` and `prefix` must outlive the maker.
  SampleMaker(const Source& source, const Prefix& prefix, bool may_unpack = true);

  Made make(int64_t index, Backend& backend) const;

  /// Returns the `identity_of` each step.
  const List& steps() const { return steps_; }
  /// Whether a step runs code of the user's.
  bool has_function() const { return last_function_ > 0; }
  /// Whether JPEGs are stored unpacked, which they are if decoding is the only step to store.
  bool unpacks_jpegs() const;

 private:
  void fill(Made& made, int64_t index, Backend& backend) const;

  const Source& source_;
  const Prefix& prefix_;
  bool may_unpack_;
  Sequence sequence_;
  List steps_;
  size_t last_function_ = 0;  ///< The number of steps up to the last that runs user code.
};

/// Returns whether DecodeImage is the only step whose result is worth storing.
bool stores_only_decoding(const Prefix& prefix);

/// Reads a sample, and returns the digest that `SampleMaker::Made::input` would hold.
uint64_t digest_of_input(const Source& source, int64_t index);

}  // namespace feedline
